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

void create_key(Invocation& invocation) {
    const auto answer = invocation.call("POST", {"keys"});
    if (printed_as_json(invocation, answer))
        return;
    fmt::print(stderr, "Created the {} key {}. It is shown only now:\n", plain(answer["scope"]),
               quote(answer["name"].text()));
    fmt::print("{}\n", plain(answer["key"]));
    if (answer["scope"].text() == "read_write")
        fmt::print(stderr, "Once a controller has used it on this ledger, no-shows are left to that controller until "
                           "it is revoked.\n");
}

void list_keys(Invocation& invocation) {
    const auto answer = invocation.call("GET", {"keys"});
    if (!printed_as_json(invocation, answer))
        print_table(invocation,
                    {{"NAME", "name"},
                     {"BEGINS", "prefix"},
                     {"SCOPE", "scope"},
                     {"CREATED", "created", true},
                     {"LAST USED", "last_used", true},
                     {"REVOKED", "revoked", true}},
                    answer.items());
}

void revoke_key(Invocation& invocation) {
    const auto name = invocation.take("name");
    if (!printed_as_json(invocation, invocation.call("POST", {"keys", name, "revoke"})))
        fmt::print("Revoked the key {}.\n", quote(name));
}

} // namespace gpuresv
