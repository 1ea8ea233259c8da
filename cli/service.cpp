#include "cli/actions.h"
#include "cli/output.h"
#include "common/base/files.h"
#include "common/base/refusal.h"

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

void maintenance(Invocation& invocation) {
    const auto answer = invocation.call("GET", {"maintenance"});
    if (!printed_as_json(invocation, answer))
        print_table(
            invocation,
            {{"NAME", "name"}, {"KIND", "kind"}, {"START", "start", true}, {"END", "end", true}, {"NODES", "nodes"}},
            answer.items());
}

void add_maintenance(Invocation& invocation) {
    const auto answer = invocation.call("POST", {"maintenance"});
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

void backup(Invocation& invocation) {
    const auto path = invocation.take("file");
    const auto image = invocation.client.transfer("GET", {"ledger"}, "", "");
    replace_file(path, image, {}, Durability::synced);
    if (!printed_as_json(invocation, Json::object({{"file", path}, {"bytes", image.size()}})))
        fmt::print("Wrote the ledger to {}.\n", printable(path));
}

void restore(Invocation& invocation) {
    const auto path = invocation.take("file");
    const auto image = read_file(path);
    if (!image)
        throw malformed("There is no file " + quote(path) + '.');
    if (!printed_as_json(invocation, Json::parse(invocation.client.transfer("PUT", {"ledger"}, "", *image))))
        fmt::print("Restored the ledger from {}. The one before is kept beside it, as ledger.db.before-restore.\n",
                   printable(path));
}

} // namespace gpuresv
