// The administrator's commands that only ask the daemon, and `status`.
#include "cli/actions.h"
#include "cli/output.h"
#include "common/base/files.h"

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

void observation_report(Invocation& invocation) {
    const auto answer = invocation.call("GET", {"report"});
    if (printed_as_json(invocation, answer))
        return;
    if (answer["jobs"].integer() == 0)
        return fmt::print("No job has been observed. gpuresv does that while gpuresv.toml has mode = \"observe\".\n");
    fmt::print("Of {} since {}, under gpuresv:\n", counted(answer["jobs"].integer(), "job"),
               local_time(invocation, answer["since"]));
    for (const auto& [effect, meaning] :
         {std::pair{"unchanged", "would have started as they did"}, std::pair{"sooner", "would have started sooner"},
          std::pair{"later", "would have started later, or not at all"},
          std::pair{"stopped", "would have been stopped in their overstay"},
          std::pair{"refused", "would have been refused at submission"},
          std::pair{"adjusted", "have no GPU, and would have got other nodes, CPUs or memory"}})
        fmt::print("{:>8}  {}\n", answer["effects"][effect].integer(), meaning);

    auto causes = answer["causes"].items();
    if (causes.empty())
        return;
    for (auto& cause : causes)
        if (const Duration delay{cause["longest_delay_seconds"].integer()}; delay > 0s)
            cause.set("delay", duration_text(delay));
    fmt::print("\n");
    print_table(
        invocation,
        {{"EFFECT", "effect"}, {"CAUSE", "code"}, {"JOBS", "jobs"}, {"USERS", "users"}, {"LONGEST DELAY", "delay"}},
        causes);
    fmt::print("\n");
    print_table(invocation, {{"JOB", "job"}, {"USER", "user"}, {"EFFECT", "effect"}, {"MESSAGE", "message"}},
                answer["affected"].items());
}

} // namespace gpuresv
