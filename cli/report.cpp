#include "cli/actions.h"
#include "cli/output.h"

#include <fmt/core.h>

namespace gpuresv {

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
