#include "cli/actions.h"
#include "cli/exports.h"
#include "cli/output.h"

#include <fmt/core.h>

namespace gpuresv {

void balance(Invocation& invocation) {
    const auto answer = invocation.call("GET", {"balance"});
    if (printed_as_json(invocation, answer))
        return;
    std::vector<Json> purses;
    for (const auto& workspace : answer.items()) {
        for (const auto& [key, whose] : {std::pair{"member", workspace["user"]}, std::pair{"pool", Json("(pool)")}})
            if (auto purse = workspace[key]; !purse.is_null())
                purses.push_back(purse.set("workspace", workspace["workspace"])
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
                purses);
    for (const auto& purse : purses) {
        if (purse["entries"].is_null() || purse["entries"].items().empty())
            continue;
        fmt::print("\n{}, {}:\n", plain(purse["workspace"]), plain(purse["whose"]));
        print_table(invocation,
                    {{"TIME", "time", true},
                     {"RESERVATION", "reservation"},
                     {"USER", "user"},
                     {"WHAT", "what"},
                     {"BY", "by"},
                     {"SU", "amount"}},
                    purse["entries"].items());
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

} // namespace gpuresv
