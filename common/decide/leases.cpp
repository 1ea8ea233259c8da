#include "common/decide/leases.h"

#include "common/app/leasing.h"
#include "common/calendar/chain.h"
#include "common/calendar/repacking.h"
#include "common/decide/stages.h"
#include "common/decide/victims.h"
#include "common/rules/rules.h"

namespace gpuresv {
namespace {

// Slurm starts a heterogeneous job only in its next backfill pass, and the lease must not be short by that.
constexpr Duration backfill_allowance = 30s;
// Even a try that fails is costly, and rewrites the bookings that it has moved back.
constexpr Duration rest_after_repacking = 30s;

Duration allowance_for(const Waiting& job) { return job.job->leader != 0 ? backfill_allowance : 0s; }

View view_for(const Pass& pass, const Waiting& job, const Option& option) {
    return lease_view(pass, job.workspace->name, option.shape.gpu_class);
}

std::optional<Refusal> check(const Pass& pass, const Waiting& job, const Option& option, const Slots& slots,
                             Interval span) {
    if (pass.config.app)
        return app::refusal_of(pass, job, option, slots);
    auto lease = draft_lease(pass, draft_run(pass, job, option, slots), span);
    if (job.demand->best_effort) {
        lease.kind = Reservation::Kind::best_effort;
        lease.cost = Su::zero;
    }
    return check_rules(pass, pass.books, *job.person, lease, lease.cost);
}

// The nodes of least harm. Stopping `given`, if that is set, costs nothing.
std::optional<Slots> gentlest_nodes(const Pass& pass, const Option& option, Interval span, const View& view,
                                    const Run* given) {
    const bool soon = span.start <= pass.now + pass.lead();
    return option.need.choose([&](const Slot& slot) -> std::optional<std::pair<Harm, int>> {
        const auto room = pass.calendar.room(slot.node, span, view);
        if (!slot.load.fits(room))
            return std::nullopt;
        const auto victims = soon ? victims_for(pass, slot, {Cause::Kind::lease, span.start}) : Victims{};
        const auto harm = !victims ? Harm{{INT64_MAX}} : victims->runs == std::vector{given} ? Harm{} : victims->harm;
        return std::pair{harm, room.gpu_total()};
    });
}

// A victim that spans nodes is stopped on all of them, so those are used before anyone else is stopped.
std::optional<Opening> opening_at(const Pass& pass, const Option& option, Interval span, const View& view) {
    auto slots = gentlest_nodes(pass, option, span, view, nullptr);
    if (!slots)
        return std::nullopt;
    for (const auto& slot : *slots)
        for (const auto* run : victims_for(pass, slot, {Cause::Kind::lease, span.start}).value_or(Victims{}).runs)
            if (slots->size() > 1 && run->placement.size() > 1)
                return Opening{&option, gentlest_nodes(pass, option, span, view, run).value_or(*slots), span};
    return Opening{&option, *slots, span};
}

} // namespace

Permitted permitted_options(const Pass& pass, const Waiting& job) {
    Permitted permitted;
    for (const auto& option : job.demand->options) {
        if (option.only_in_booking)
            continue;
        const auto any_nodes = option.need.any().value_or(Slots{});
        auto refusal = check(pass, job, option, any_nodes, {pass.now, pass.now + lease_length(pass, job, option)});
        if (!refusal)
            permitted.options.push_back(&option);
        else if (!permitted.refusal || (refusal->retryable && !permitted.refusal->retryable))
            permitted.refusal = std::move(refusal);
    }
    return permitted;
}

std::optional<Opening> opening_now(const Pass& pass, const Waiting& job, const Options& options, bool must_be_free,
                                   unsigned ignored, const std::function<bool(const Claim&)>& skip) {
    const bool heeds_windows = (ignored & Claim::window) == 0 && !pass.seen.windows.empty();
    for (const auto* option : options) {
        auto view = view_for(pass, job, *option).without(ignored);
        if (skip)
            view = view.skipping(skip);
        const auto length = lease_length(pass, job, *option);
        // Only the buffer gives way to a window.
        const Time least_end = pass.now + std::max(std::min(length, option->runtime), shortest_stay);
        const auto slots = option->need.choose([&](const Slot& slot) -> std::optional<std::tuple<bool, int, int>> {
            if (must_be_free && !pass.floor.can_start(slot))
                return std::nullopt;
            const Time window = heeds_windows ? next_window(pass, {slot}) : never;
            const auto span = Interval{pass.now, pass.now + length + allowance_for(job)}.until(window);
            if (window < least_end || !pass.calendar.fits(slot, span, view))
                return std::nullopt;
            const auto room = pass.calendar.room(slot.node, span, view);
            // The tightest fit keeps whole nodes free for large jobs.
            const auto& name = pass.cluster().nodes[slot.node].name;
            const bool doubtful =
                pass.seen.completing.contains(name) || (job.obstacle && job.obstacle->nodes.contains(name));
            return std::tuple{doubtful, room.gpu_total(), pass.floor.available(slot.node).gpu_total()};
        });
        if (slots)
            return Opening{option, *slots, Interval{pass.now, pass.now + length}.until(next_window(pass, *slots))};
    }
    return std::nullopt;
}

bool Gaps::may_hold(const Waiting& job, const Option& option) {
    const auto& gpu_class = option.shape.gpu_class;
    const int gpus = std::max(1, count_of(option.shape.least, gpu_class));
    const auto [known, is_new] =
        gaps_.try_emplace({standing_booking(pass_.books, job.workspace->name, gpu_class), gpu_class, gpus});
    auto& gaps = known->second;
    const auto& nodes = pass_.cluster().nodes;
    if (is_new) {
        const auto view = view_for(pass_, job, option);
        const Share wanted{.gpus = {{gpu_class, gpus}}};
        for (NodeIndex node = 0; node < nodes.size(); ++node)
            if (const Slot slot{node, nodes[node].load_of(wanted)};
                !slot.load.is_nothing() && pass_.floor.can_start(slot))
                gaps.emplace_back(pass_.calendar.fits_until(slot, {pass_.now, never}, view), node);
        std::sort(gaps.begin(), gaps.end(), std::greater<>());
    }
    const Time end = after(pass_.now, std::min(lease_length(pass_, job, option), option.runtime));
    for (auto gap = gaps.begin(); gap != gaps.end() && gap->first >= end; ++gap)
        if (const auto& node = nodes[gap->second]; pass_.floor.can_start({gap->second, option.shape.load_on(node)}))
            return true;
    return false;
}

std::optional<Opening> opening_by_repacking(Pass& pass, const Waiting& job, const Options& options) {
    const Time near = pass.now + pass.lead();
    const auto is_far = [&](const Claim& claim) { return claim.kind == Claim::booking && claim.span.start > near; };
    auto opening = opening_now(pass, job, options, true, 0, is_far);
    if (!opening || !is_permitted(pass, job, *opening))
        return std::nullopt;
    auto& failed = pass.memory.repacking_failed[opening->slots.front().node];
    if (pass.now < failed + rest_after_repacking)
        return std::nullopt;
    if (clear_by_repacking(
            pass, opening->slots,
            {.span = {pass.now, opening->span.end + allowance_for(job)}, .view = view_for(pass, job, *opening->option)},
            near))
        return opening;
    failed = pass.now;
    return std::nullopt;
}

Duration planned_length(const Pass& pass, const Waiting& job, const Option& option) {
    return lease_length(pass, job, option) + allowance_for(job) + start_allowance;
}

std::optional<Opening> first_opening(const Pass& pass, const Waiting& job, const Options& options) {
    // Where overstayers that need not yield have no time limit, hope that they end soon.
    for (const unsigned ignored : {0U, unsigned{Claim::overstay}}) {
        std::optional<Opening> first;
        for (const auto* option : options) {
            const auto view =
                view_for(pass, job, *option).with(Claim::estimate | Claim::grace | Claim::last_grace).without(ignored);
            const auto length = planned_length(pass, job, *option);
            const Interval within{pass.now, first ? first->span.start : pass.now + unlimited_time};
            if (const Time start = pass.calendar.earliest(option->need, within, length, view); start < never)
                first = opening_at(pass, *option, {start, start + length}, view);
        }
        if (first)
            return first;
    }
    return std::nullopt;
}

bool shut_out_for_good(const Pass& pass, const Waiting& job, const Options& options) {
    return std::none_of(options.begin(), options.end(), [&](const Option* option) {
        const auto standing = view_for(pass, job, *option).skipping([](const Claim& claim) {
            return claim.kind != Claim::booking || claim.span.end < never;
        });
        const auto room = [&](const Slot& slot) {
            const auto taken = pass.calendar.steps(slot.node, {never - 1s, never}, standing).front().second;
            return slot.load.fits(pass.cluster().nodes[slot.node].capacity() - taken) ? std::optional(0) : std::nullopt;
        };
        return option->need.choose(room).has_value();
    });
}

bool is_permitted(const Pass& pass, const Waiting& job, const Opening& opening) {
    const auto& option = *opening.option;
    return !option.shape.whole_nodes ||
           !check(pass, job, option, opening.slots,
                  {pass.now, pass.now + std::min(opening.span.length(), lease_length(pass, job, option))});
}

void start_lease(Pass& pass, Waiting& job, const Opening& opening) {
    if (job.booking_problem)
        pass.verdicts.note(*job.job, *job.booking_problem);
    const auto& run = admit(pass, job, *opening.option, opening.slots,
                            [&](Run& added) { append_lease(pass, added, draft_lease(pass, added, opening.span)); });
    grow_guarantee(pass, run);
    stop_if_bound_to(pass, run);
}

} // namespace gpuresv
