#include "cli/actions.h"
#include "cli/output.h"

#include <fmt/core.h>

namespace gpuresv {

void maintenance(Invocation& invocation) {
    const auto answer = invocation.call("GET", {"maintenance"});
    if (!printed_as_json(invocation, answer))
        print_table(
            invocation,
            {{"NAME", "name"}, {"KIND", "kind"}, {"START", "start", true}, {"END", "end", true}, {"NODES", "nodes"}},
            answer.items());
}

void add_maintenance(Invocation& invocation) {
    const auto answer = invocation.change({"maintenance"});
    if (printed_as_json(invocation, answer))
        return;
    fmt::print("{} Slurm reservation {} on {}, {}.\n", answer["dry_run"].boolean() ? "Would create" : "Created",
               plain(answer["name"]), plain(answer["nodes"]), local_span(invocation, answer));
    const auto bookings = answer["bookings"].items();
    const auto jobs = answer["jobs"].items();
    if (bookings.empty() && jobs.empty())
        fmt::print("No booking or GPU job is affected.\n");
    if (!bookings.empty()) {
        fmt::print("\n");
        print_table(invocation,
                    {{"BOOKING", "id"},
                     {"USER", "user"},
                     {"GPUS", "gpus"},
                     {"START", "start", true},
                     {"END", "end", true},
                     {"EFFECT", "effect"},
                     {"REFUND", "refund"}},
                    bookings);
    }
    if (!jobs.empty()) {
        fmt::print("\n");
        print_table(
            invocation,
            {{"JOB", "job"}, {"USER", "user"}, {"GUARANTEED UNTIL", "guaranteed_until", true}, {"EFFECT", "effect"}},
            jobs);
        fmt::print(
            "A job marked 'conflict' is guaranteed into the window, and is not stopped before its guarantee ends.\n");
    }
}

} // namespace gpuresv
