#include "common/decide/leases.h"

#include "common/calendar/moving.h"
#include "common/decide/stages.h"
#include "common/policy/node_preference.h"

namespace gpuresv {
namespace {

// Even a try that fails is costly, and rewrites the bookings that it has moved back.
constexpr Duration rest_after_repacking = 30s;

Duration allowance_for(const Waiting& job) { return job.job->leader != 0 ? backfill_allowance : 0s; }

View view_for(const Pass& pass, const Waiting& job, const Option& option) {
    auto view = lease_view(pass, job.workspace->name, option.shape.gpu_class);
    if (option.limit <= lease_length(pass, job, option) || !pass.has_turns)
        return view;
    // A job without GPUs stops no overstayer, so a lease must not be able to overstay into that job's turn.
    return view.with(claims::before_turn).skipping([end = after(pass.now, option.limit)](const Claim& claim) {
        return claim.kind == claims::before_turn && claim.span.end >= end;
    });
}

// The nodes that are cheapest to clear. Stopping `given`, if that is set, costs nothing.
std::optional<Slots> cheapest_nodes(const Pass& pass, const Allocation& allocation, const Option& option, Interval span,
                                    const View& view, const Run* given) {
    const bool soon = span.start <= pass.now + pass.lead();
    return option.need.choose([&](const Slot& slot) -> std::optional<PlannedRank> {
        const auto room = pass.calendar.room(slot, span, view);
        if (!slot.load.fits(room))
            return std::nullopt;
        const auto victims = soon ? victims_for(pass, allocation, slot, {Cause::Kind::lease, span.start}) : Victims{};
        if (!victims)
            return rank_for_planned_lease(std::nullopt, pass.site_rank(slot.node), room.gpu_total());
        return rank_for_planned_lease(victims->runs == std::vector{given} ? PreemptionCost{} : victims->cost,
                                      pass.site_rank(slot.node), room.gpu_total());
    });
}

// A victim that spans nodes is stopped on all of them, so those are used before anyone else is stopped.
std::optional<Opening> opening_at(const Pass& pass, const Allocation& allocation, const Option& option, Interval span,
                                  const View& view) {
    auto slots = cheapest_nodes(pass, allocation, option, span, view, nullptr);
    if (!slots)
        return std::nullopt;
    for (const auto& slot : *slots)
        for (const auto* run :
             victims_for(pass, allocation, slot, {Cause::Kind::lease, span.start}).value_or(Victims{}).runs)
            if (slots->size() > 1 && run->placement.size() > 1)
                return Opening{&option, cheapest_nodes(pass, allocation, option, span, view, run).value_or(*slots),
                               span};
    return Opening{&option, *slots, span};
}

} // namespace

LeaseRequest lease_request(const Pass& pass, const Waiting& job, const Option& option, const Slots& slots) {
    return {*job.job, draft_run(pass, job, option, slots), lease_length(pass, job, option)};
}

Permitted permitted_options(const Pass& pass, const Waiting& job) {
    Permitted permitted;
    for (const auto& option : job.demand->options) {
        if (option.only_in_booking)
            continue;
        const auto request = lease_request(pass, job, option, option.need.any().value_or(Slots{}));
        auto refusal = pass.backend.check_lease(pass, request, {pass.now, pass.now + request.length});
        if (!refusal)
            permitted.options.push_back(&option);
        else if (!permitted.refusal || (refusal->retryable && !permitted.refusal->retryable))
            permitted.refusal = std::move(refusal);
    }
    return permitted;
}

std::optional<Opening> opening_now(const Pass& pass, const Allocation& allocation, const Waiting& job,
                                   const Options& options, bool must_be_free, ClaimKinds ignored,
                                   const std::function<bool(const Claim&)>& skip) {
    const bool heeds_windows = !ignored.has_any(claims::window) && !pass.seen.windows.empty();
    // Idle GPUs of another class come before preempting, but as in Slurm those of a lower partition do not.
    std::optional<Opening> by_preempting;
    const auto is_idle = [&](const Slot& slot) { return slot.load.fits(allocation.available(slot.node)); };
    for (const auto* option : options) {
        if (by_preempting && by_preempting->option->shape.partition != option->shape.partition)
            continue;
        auto view = view_for(pass, job, *option).without(ignored);
        if (skip)
            view = view.skipping(skip);
        const auto length = lease_length(pass, job, *option);
        // Only the buffer gives way to a window.
        const Time least_end = pass.now + std::max(std::min(length, option->runtime), shortest_stay);
        const auto slots = option->need.choose([&](const Slot& slot) -> std::optional<LeaseRank> {
            if (must_be_free && !allocation.can_start(slot))
                return std::nullopt;
            const Time window = heeds_windows ? next_window(pass, {slot}) : never;
            const auto span = Interval{pass.now, pass.now + length + allowance_for(job)}.until(window);
            if (window < least_end || !pass.calendar.fits(slot, span, view))
                return std::nullopt;
            const auto room = pass.calendar.room(slot.node, span, view);
            const auto& name = pass.cluster().nodes[slot.node].name;
            const bool doubtful =
                pass.seen.completing.contains(name) || (job.failure && job.failure->nodes.contains(name));
            const auto idle = allocation.available(slot.node);
            const int to_preempt = !must_be_free || is_idle(slot) ? 0 : 1 + slot.load.beyond(idle).gpu_total();
            if (option->shape.partition->prefers_least_loaded)
                return rank_for_lease(doubtful, pass.site_rank(slot.node), -idle.cores, 0, to_preempt);
            return rank_for_lease(doubtful, pass.site_rank(slot.node), room.gpu_total(), idle.gpu_total(), to_preempt);
        });
        if (!slots)
            continue;
        Opening opening{option, *slots, Interval{pass.now, pass.now + length}.until(next_window(pass, *slots))};
        if (!must_be_free || std::all_of(slots->begin(), slots->end(), is_idle))
            return opening;
        by_preempting = by_preempting.value_or(std::move(opening));
    }
    return by_preempting;
}

bool Gaps::may_hold(const Waiting& job, const Option& option) {
    if (option.tenant.preemption.preempts != 0)
        return true;
    const auto& gpu_class = option.shape.gpu_class;
    const int gpus = std::max(1, count_of(option.shape.least, gpu_class));
    const auto [known, is_new] =
        gaps_.try_emplace({guaranteed_quota(pass_.ledger, job.workspace->name, gpu_class), gpu_class, gpus});
    auto& gaps = known->second;
    const auto& nodes = pass_.cluster().nodes;
    if (is_new) {
        const auto view = lease_view(pass_, job.workspace->name, gpu_class);
        const Share wanted{.gpus = {{gpu_class, gpus}}};
        for (NodeIndex node = 0; node < nodes.size(); ++node)
            if (const Slot slot{node, nodes[node].load_of(wanted)};
                !slot.load.is_nothing() && allocation_.can_start(slot))
                gaps.emplace_back(pass_.calendar.fits_until(slot, {pass_.now, never}, view), node);
        std::sort(gaps.begin(), gaps.end(), std::greater<>());
    }
    const Time end = after(pass_.now, std::min(lease_length(pass_, job, option), option.runtime));
    for (auto gap = gaps.begin(); gap != gaps.end() && gap->first >= end; ++gap)
        if (const auto& node = nodes[gap->second]; allocation_.can_start({gap->second, option.shape.load_on(node)}))
            return true;
    return false;
}

std::optional<Opening> opening_by_repacking(Pass& pass, const Allocation& allocation, const Waiting& job,
                                            const Options& options, std::map<NodeIndex, Time>& failed) {
    const Time near = pass.now + pass.lead();
    const auto is_far = [&](const Claim& claim) { return claim.kind == claims::booking && claim.span.start > near; };
    auto opening = opening_now(pass, allocation, job, options, true, {}, is_far);
    if (!opening || !is_permitted(pass, job, *opening))
        return std::nullopt;
    auto& last_failure = failed[opening->slots.front().node];
    if (pass.now < last_failure + rest_after_repacking)
        return std::nullopt;
    if (clear_by_repacking(
            pass, opening->slots,
            {.span = {pass.now, opening->span.end + allowance_for(job)}, .view = view_for(pass, job, *opening->option)},
            near))
        return opening;
    last_failure = pass.now;
    return std::nullopt;
}

Duration planned_length(const Pass& pass, const Waiting& job, const Option& option) {
    return lease_length(pass, job, option) + allowance_for(job) + start_allowance;
}

std::optional<Opening> first_opening(const Pass& pass, const Allocation& allocation, const Waiting& job,
                                     const Options& options) {
    // Where overstayers that need not yield have no time limit, hope that they end soon.
    for (const auto ignored : {ClaimKinds{}, ClaimKinds{claims::overstay}}) {
        std::optional<Opening> first;
        for (const auto* option : options) {
            const auto view = view_for(pass, job, *option).with(claims::against_planned_lease).without(ignored);
            const auto length = planned_length(pass, job, *option);
            const Interval within{pass.now, first ? first->span.start : pass.now + unlimited_time};
            if (const Time start = pass.calendar.earliest(option->need, within, length, view); start < never)
                first = opening_at(pass, allocation, *option, {start, start + length}, view);
        }
        if (first)
            return first;
    }
    return std::nullopt;
}

bool shut_out_for_good(const Pass& pass, const Waiting& job, const Options& options) {
    return std::none_of(options.begin(), options.end(), [&](const Option* option) {
        const auto quota = view_for(pass, job, *option).skipping([](const Claim& claim) {
            return claim.kind != claims::booking || claim.span.end < never;
        });
        const auto room = [&](const Slot& slot) {
            const auto taken = pass.calendar.steps(slot.node, {never - 1s, never}, quota).front().second;
            return slot.load.fits(pass.cluster().nodes[slot.node].capacity() - taken) ? std::optional(0) : std::nullopt;
        };
        return option->need.choose(room).has_value();
    });
}

bool is_permitted(const Pass& pass, const Waiting& job, const Opening& opening) {
    if (!opening.option->shape.whole_nodes)
        return true;
    const auto request = lease_request(pass, job, *opening.option, opening.slots);
    return !pass.backend.check_lease(pass, request,
                                     {pass.now, pass.now + std::min(opening.span.length(), request.length)});
}

void start_lease(Admission& admission, Waiting& job, const Opening& opening) {
    auto& pass = admission.pass;
    if (job.booking_problem)
        pass.reasons.note(*job.job, *job.booking_problem);
    job.take_place(*opening.option, opening.slots, pass.now);
    const auto& run = admission.admit(job, *opening.option, opening.slots, [&](Run& added) {
        append_lease(pass, added, draft_lease(pass, added, opening.span));
    });
    grow_guarantee(pass, admission.awaited, run);
    admission.preemption.stop_if_bound_to(run);
}

} // namespace gpuresv
