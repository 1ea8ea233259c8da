#include "cli/actions.h"
#include "cli/output.h"

#include <fmt/core.h>

namespace gpuresv {

void status(Invocation& invocation) {
    const auto answer = invocation.call("GET", {"status"});
    if (printed_as_json(invocation, answer))
        return;
    fmt::print("gpuresv {} last saw Slurm at {}.\n{}, {} and {}.\n\n", plain(answer["version"]),
               local_time(invocation, answer["observed_at"]), counted(answer["bookings"].integer(), "booking"),
               counted(answer["running_jobs"].integer(), "running job"),
               counted(answer["waiting_jobs"].integer(), "waiting job"));
    print_table(invocation,
                {{"CLASS", "class"},
                 {"GPUS", "gpus"},
                 {"IN SERVICE", "in_service"},
                 {"GUARANTEED", "guaranteed"},
                 {"OVERSTAYING", "overstaying"},
                 {"BEST-EFFORT", "best_effort"}},
                answer["classes"].items());
    for (const auto& problem : answer["problems"].items())
        fmt::print("\n{} {}\n", coloured("Problem with", Tone::bad), plain(problem));
    for (const auto& fault : answer["faults"].items())
        fmt::print("\n{} {}: {} See 'gpuresv doctor'.\n", coloured("Fault in", Tone::bad), plain(fault["code"]),
                   plain(fault["problem"]));
}

} // namespace gpuresv
