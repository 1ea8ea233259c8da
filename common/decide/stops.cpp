#include "common/decide/reclaim.h"
#include "common/decide/stages.h"

#include <fmt/core.h>

namespace gpuresv {
namespace {

bool limit_comes_first(const Pass& pass, const Run& run, Time needed) {
    return run.limit_end <= std::max(needed, std::max(pass.now, run.guarantee) + pass.config.grace);
}

void report_conflict(Pass& pass, const Run& run) {
    if (pass.calendar.next(pass.slots(run.placement), Claim::window, pass.now) < std::min(run.guarantee, run.limit_end))
        pass.memory.conflicts.push_back(fmt::format(
            "Job {} is guaranteed until {}, under a Slurm reservation on {}. It is not stopped before then.",
            run.job.text(), pass.zone().text(run.guarantee), join(nodes_of(run.placement))));
}

void clear_for_maintenance(Pass& pass, const Run& run) {
    const Time window = pass.calendar.next(pass.slots(run.placement), Claim::window, std::max(pass.now, run.guarantee));
    if (window < never && !limit_comes_first(pass, run, window) &&
        pass.due(std::max(window, run.guarantee) - pass.lead()))
        press(pass, {&run}, {Cause::Kind::maintenance, window});
}

} // namespace

void stop_unconditionally(Pass& pass) {
    pass.memory.conflicts.clear();
    for (const auto* run : pass.all_runs())
        stop_if_bound_to(pass, *run);
}

void stop_if_bound_to(Pass& pass, const Run& run) {
    if (run.deadline)
        return;
    if (run.evicted()) {
        press(pass, {&run}, Cause(*run.cause));
        return;
    }
    report_conflict(pass, run);
    if (run.stops_at_guarantee())
        press(pass, {&run}, {Cause::Kind::own_request, run.guarantee});
    else
        clear_for_maintenance(pass, run);
}

} // namespace gpuresv
