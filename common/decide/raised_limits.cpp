// When an administrator raises a job's time limit, its guarantee follows as far as there is room.
#include "common/decide/messages.h"
#include "common/decide/stages.h"

#include <fmt/core.h>

namespace gpuresv {

void follow_raised_limit(Pass& pass, const Run& run) {
    // The others chose a guarantee that is shorter than their limit, or have none.
    if (run.yields || run.preemptable_from || run.stopping() || run.evicted() || run.guarantee >= run.limit_end)
        return;
    const auto* workspace = pass.config.workspace(run.payer.workspace);
    const Time from = std::max(pass.now, run.guarantee);
    const Time wanted = std::min(
        run.limit_end, after(from, pass.cluster().longest_lease(workspace ? workspace->max_lease : std::nullopt)));
    const Time until = lease_fits_until(pass, run, {from, wanted});
    const auto refusal = check_follow_on(pass, run, pass.people(run.payer.user), until > from ? until : wanted);
    pass.change(run, [&](Run& edited) {
        edited.limit_was_raised = true;
        if (refusal)
            return;
        bill_overstay(pass, edited, pass.now);
        edited.drop_cause();
        append_lease(pass, edited, draft_lease(pass, edited, {from, until}));
    });
    const auto shortfall = refusal          ? fmt::format(" No lease could be added. {}", refusal->what())
                           : until < wanted ? " After that its GPUs are promised to others."
                                            : "";
    pass.announce(run, Code::RuntimeGuaranteed,
                  fmt::format("Its time limit was raised. {}{}", guarantee_message(pass, pass.ledger, run), shortfall));
}

Names short_of_raised_limits(const Pass& pass) {
    Names lines;
    for (const auto& [id, run] : pass.ledger.runs())
        if (run.limit_was_raised && run.guarantee < run.limit_end && !run.stopping())
            lines.push_back(fmt::format("The time limit of job {0} was raised, but it is guaranteed only until {1}. "
                                        "See 'gpuresv events --job {0}'.",
                                        run.job.text(), pass.zone().text(run.guarantee)));
    return lines;
}

} // namespace gpuresv
