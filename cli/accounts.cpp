#include "cli/actions.h"
#include "cli/output.h"

#include <fmt/core.h>

namespace gpuresv {

void balance(Invocation& invocation) {
    const auto answer = invocation.call("GET", {"balance"});
    if (printed_as_json(invocation, answer))
        return;
    std::vector<Json> accounts;
    for (const auto& workspace : answer.items()) {
        for (const auto& [key, whose] : {std::pair{"member", workspace["user"]}, std::pair{"pool", Json("(pool)")}})
            if (auto account = workspace[key]; !account.is_null())
                accounts.push_back(account.set("workspace", workspace["workspace"])
                                       .set("whose", whose)
                                       .set("renews", workspace["renews"]));
    }
    print_table(invocation,
                {{"WORKSPACE", "workspace"},
                 {"WHOSE", "whose"},
                 {"BUDGET", "budget"},
                 {"SPENT", "spent"},
                 {"LEFT", "left"},
                 {"RENEWS", "renews", true}},
                accounts);
    for (const auto& account : accounts) {
        if (account["entries"].is_null() || account["entries"].items().empty())
            continue;
        fmt::print("\n{}, {}:\n", plain(account["workspace"]), plain(account["whose"]));
        print_table(invocation,
                    {{"TIME", "time", true},
                     {"RESERVATION", "reservation"},
                     {"USER", "user"},
                     {"WHAT", "what"},
                     {"BY", "by"},
                     {"SU", "amount"}},
                    account["entries"].items());
    }
}

void usage(Invocation& invocation) {
    const bool as_csv = !invocation.take("csv").empty();
    const auto answer = invocation.call("GET", {"usage"});
    const std::vector<Column> columns{{"WORKSPACE", "workspace"},
                                      {"USER", "user"},
                                      {"BOOKED", "booked_hours"},
                                      {"USED", "used_hours"},
                                      {"LEASED", "leased_hours"},
                                      {"OVERSTAY", "overstay_hours"},
                                      {"BEST-EFFORT", "best_effort_hours"},
                                      {"NO-SHOWS", "no_shows"},
                                      {"SU", "cost"}};
    if (as_csv) {
        Names keys;
        for (const auto& column : columns)
            keys.push_back(column.key);
        fmt::print("{}", csv(keys, answer.items()));
    } else if (!printed_as_json(invocation, answer)) {
        print_table(invocation, columns, answer.items());
        fmt::print("Times are GPU-hours. USED is the time that jobs spent in bookings.\n");
    }
}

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
