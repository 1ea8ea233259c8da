#include "common/decide/components.h"
#include "common/decide/leases.h"
#include "common/decide/stages.h"
#include "common/decide/wait_messages.h"
#include "common/request/matching.h"

namespace gpuresv {
namespace {

std::optional<Slots> idle_nodes(const Pass& pass, const Option& option) {
    const auto available = [&](NodeIndex node) { return pass.floor.available_by(node, pass.now + pass.config.grace); };
    if (pass.config.headroom_percent > 0 &&
        beyond_headroom(pass, option.shape.gpu_class, available) < gpus_asked(option))
        return std::nullopt;
    // It must not be in the way of anything before it could be gone again.
    const Interval shortest{pass.now, pass.now + pass.config.grace + shortest_stay};
    return option.need.choose([&](const Slot& slot) -> std::optional<int> {
        if (!pass.floor.can_start(slot) || next_window(pass, {slot}) < shortest.end ||
            !pass.calendar.fits(slot, {pass.now, pass.now + pass.config.grace + 1s},
                                {Claim::guarantee | Claim::ungated | Claim::plan}))
            return std::nullopt;
        // Where the least is promised, it will be left alone longest.
        return -pass.calendar.room(slot.node, {pass.now, pass.now + pass.lead()}, {prior_claims}).gpu_total();
    });
}

Reason why_waiting(const Pass& pass, const Options& options) {
    const auto all = pass.cluster().all_gpus();
    const auto leaves_headroom = [&](const Option* option) {
        return gpus_asked(*option) * 100 <=
               count_of(all, option->shape.gpu_class) * (100 - pass.config.headroom_percent);
    };
    return std::any_of(options.begin(), options.end(), leaves_headroom)
               ? best_effort_waits()
               : never_enough(pass, *options.front(), "kept free as headroom");
}

bool start_on_idle_nodes(Pass& pass, Waiting& job, const Options& options) {
    for (const auto* option : options) {
        if (const auto slots = idle_nodes(pass, *option)) {
            stop_if_bound_to(pass, admit(pass, job, *option, *slots, [&](Run& added) { add_admission(pass, added); }));
            return true;
        }
    }
    return false;
}

bool start(Pass& pass, Waiting& job, RoomSearch& search) {
    const auto* permitted = search.unless_started(
        pass, job, [&](const Options& options) { return start_on_idle_nodes(pass, job, options); });
    if (permitted)
        pass.verdicts.explain(*job.job, permitted->options.empty()
                                            ? why_refused(pass, *job.job, permitted->refusal.value())
                                            : why_waiting(pass, permitted->options));
    return !permitted;
}

} // namespace

void admit_best_effort(Pass& pass, std::vector<Waiting>& waiting) {
    RoomSearch search;
    // One task at a time from each, so that an array does not shut out the jobs behind it.
    for (bool started = true; std::exchange(started, false);) {
        for (auto& job : waiting) {
            if (job.demand->best_effort && !job.resting && has_next(pass, job)) {
                job.settled = !keep_apart(pass, job) || !start(pass, job, search);
                started = started || !job.settled;
            }
        }
    }
}

} // namespace gpuresv
