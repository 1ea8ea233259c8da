// Starts best-effort jobs on the GPUs that all others have left idle.
#include "common/decide/messages.h"
#include "common/decide/stages.h"
#include "common/policy/node_preference.h"

namespace gpuresv {
namespace {

std::optional<Slots> idle_nodes(const Pass& pass, const Allocation& allocation, const Waiting& job,
                                const Option& option) {
    const auto available = [&](NodeIndex node) { return allocation.available_by(node, pass.now + pass.config.grace); };
    if (pass.config.headroom_percent > 0 &&
        beyond_headroom(pass, option.shape.gpu_class, available) < gpus_asked(option))
        return std::nullopt;
    // It must not be in the way of anything before it could be gone again.
    const Interval shortest{pass.now, pass.now + pass.config.grace + shortest_stay};
    // A heterogeneous job cannot be stopped while it waits for backfill, so it keeps off booked GPUs until then.
    const Interval starting{
        pass.now, pass.now + (job.job->leader != 0 ? backfill_allowance + start_allowance + pass.config.grace : 0s)};
    // Those of a guaranteed quota are left out, or the job might wait for ever beside idle GPUs.
    const auto booked = View{claims::firm}.skipping(
        [](const Claim& claim) { return claim.kind == claims::booking && claim.span.end == never; });
    return option.need.choose([&](const Slot& slot) -> std::optional<BestEffortRank> {
        if (!slot.load.fits(allocation.available(slot.node)) || !allocation.can_start(slot) ||
            next_window(pass, {slot}) < shortest.end ||
            !pass.calendar.fits(slot, {pass.now, pass.now + pass.config.grace + 1s}, {claims::against_best_effort}) ||
            (!starting.empty() && !pass.calendar.fits(slot, starting, booked)))
            return std::nullopt;
        return rank_for_best_effort(
            pass.site_rank(slot.node),
            pass.calendar.room(slot.node, {pass.now, pass.now + pass.lead()}, {claims::promised}).gpu_total());
    });
}

Reason why_waiting(const Pass& pass, const Waiting& job, const Options& options) {
    const auto all = pass.cluster().all_gpus();
    GpuCounts of_other_components;
    for (const auto* run : job.job->leader == 0 ? std::vector<const Run*>{} : pass.all_runs())
        for (const auto& [gpu_class, count] : run->leader == job.job->leader ? run->gpus : GpuCounts{})
            add_to(of_other_components, gpu_class, count);
    const auto leaves_headroom = [&](const Option* option) {
        return (gpus_asked(*option) + count_of(of_other_components, option->shape.gpu_class)) * 100 <=
               count_of(all, option->shape.gpu_class) * (100 - pass.config.headroom_percent);
    };
    return std::any_of(options.begin(), options.end(), leaves_headroom)
               ? best_effort_waits()
               : never_enough(pass, *options.front(), "kept free as headroom");
}

bool start_on_idle_nodes(Admission& admission, Waiting& job, const Options& options) {
    auto& pass = admission.pass;
    for (const auto* option : options) {
        if (const auto slots = idle_nodes(pass, admission.allocation, job, *option)) {
            admission.preemption.stop_if_bound_to(
                admission.admit(job, *option, *slots, [&](Run& added) { add_admission(pass, added); }));
            return true;
        }
    }
    return false;
}

bool start(Admission& admission, Waiting& job, RoomSearch& search) {
    auto& pass = admission.pass;
    const auto* permitted = search.unless_started(
        pass, job, [&](const Options& options) { return start_on_idle_nodes(admission, job, options); });
    if (permitted)
        pass.reasons.explain(*job.job, permitted->options.empty()
                                           ? why_refused(pass, *job.job, permitted->refusal.value())
                                           : why_waiting(pass, job, permitted->options));
    return !permitted;
}

// Slurm starts the components of a heterogeneous job only together, so none is released while one must wait.
void hold_back_components(Admission& admission, std::vector<Waiting>& waiting, std::uint32_t leader) {
    for (const auto* run : admission.pass.all_runs())
        if (run->leader == leader && admission.releases().contains(run->id))
            admission.abandon(*run);
    for (auto& job : waiting) {
        if (job.job->leader == leader) {
            job.settled = true;
            admission.pass.reasons.explain_by_other_components(*job.job);
        }
    }
}

} // namespace

void admit_best_effort(Admission& admission, std::vector<Waiting>& waiting) {
    RoomSearch search;
    // One task at a time from each, so that an array does not shut out the jobs behind it.
    for (bool started = true; std::exchange(started, false);) {
        for (auto& job : waiting) {
            if (job.demand->best_effort && !job.backing_off && admission.has_next(job)) {
                job.settled =
                    admission.waits_for_owners_job(job) || !admission.keep_apart(job) || !start(admission, job, search);
                started = started || !job.settled;
            }
            if (job.demand->best_effort && job.job->leader != 0 && job.handled == 0)
                hold_back_components(admission, waiting, job.job->leader);
        }
    }
}

} // namespace gpuresv
