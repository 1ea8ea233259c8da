#include "cli/actions.h"
#include "cli/output.h"

#include <fmt/core.h>

namespace gpuresv {

void web(Invocation& invocation) {
    if (!invocation.take("logout").empty()) {
        invocation.arguments().set("everywhere", true);
        if (!printed_as_json(invocation, invocation.call("POST", {"logout"})))
            fmt::print("All your logins and links have ended.\n");
        return;
    }
    const auto answer = invocation.call("POST", {"login-links"});
    if (printed_as_json(invocation, answer))
        return;
    const auto url = plain(answer["url"]);
    fmt::print(stderr, "This link logs you in once, until {}. Give it to nobody.\n",
               local_time(invocation, answer["expires"]));
    fmt::print("{}\n", url);
    if (constexpr std::string_view local = "http://localhost:"; url.starts_with(local))
        fmt::print(
            stderr,
            "The page has no HTTPS here. From another computer, first run: ssh -L {0}:localhost:{0} CONTROLLER\n",
            cut(std::string_view(url).substr(local.size()), '/').first);
}

} // namespace gpuresv
