// Keeps bookings on the right nodes. It moves, degrades and restores them as capacity goes and comes, and places those
// that open soon anew where they displace the least work.
#include "common/calendar/moving.h"
#include "common/decide/stages.h"
#include "common/ledger/billing.h"

#include <fmt/core.h>

namespace gpuresv {
namespace {

int held_gpus(const Reservation& booking) { return total_of(gpus_of(booking.placement)); }

std::vector<bool> overdrawn_nodes(const Pass& pass) {
    std::vector<bool> overdrawn;
    for (NodeIndex node = 0; node < pass.cluster().nodes.size(); ++node) {
        // A job that Slurm is preempting may still be there beside the one that takes its place.
        const Tenant preempts_all{.preemption = {.preempts = UINT32_MAX}};
        const auto room = pass.calendar.room({node, {}, preempts_all}, {pass.now, never}, {claims::firm});
        overdrawn.push_back(room != room.at_least({}));
    }
    return overdrawn;
}

// Gives up what the booking's nodes no longer have, and the nodes that its owner may no longer use. What its running
// jobs use, it keeps.
void shed(Pass& pass, const Reservation& booking, const std::vector<bool>& overdrawn) {
    const auto span = booking.span.from(pass.now);
    const Bookable bookable(pass, booking);
    Slots kept;
    bool changed = false;
    for (const auto& share : booking.placement) {
        const auto index = pass.cluster().find(share.node);
        changed = changed || !index;
        if (!index)
            continue;
        const auto& node = pass.cluster().nodes[*index];
        Slot slot{*index, node.load_of(share)};
        changed = changed || slot.load.gpu_total() != total_of(share.gpus);
        if (const bool allowed = bookable.allows(*index); overdrawn[*index] || !allowed) {
            auto others = View{.kinds = claims::firm, .expects_returns = true}.skipping(claims::booking, booking.id);
            for (const auto* run : pass.runs_in(booking))
                others = others.skipping(run->id);
            const int used = pass.used(booking, *index, span).gpu_total();
            for (int gpus = slot.load.gpu_total(); gpus > used && !(allowed && pass.calendar.fits(slot, span, others));
                 changed = true)
                slot.load = booking_load(node, booking.gpu_class(), --gpus, booking.shape);
        }
        if (slot.load.gpu_total() > 0)
            kept.push_back(slot);
    }
    if (changed)
        pass.move(booking, placement_of(kept, pass.cluster()));
}

// From now on: the GPUs that it does not hold, and those that it holds under a window.
std::vector<Loss> losses_ahead(const Pass& pass, const Reservation& booking) {
    const auto span = booking.span.from(pass.now);
    std::vector<Loss> losses;
    if (const int missing = booking.gpu_total() - held_gpus(booking); missing > 0 && !span.empty())
        losses.push_back({span, missing});
    if (pass.seen.windows.empty() || booking.is_quota())
        return losses;
    for (const auto& slot : pass.slots(booking.placement)) {
        const auto steps = pass.calendar.steps(slot.node, span, {claims::window});
        for (std::size_t step = 0; step + 1 < steps.size(); ++step)
            if (steps[step].second != Load{})
                losses.push_back({{steps[step].first, steps[step + 1].first}, slot.load.gpu_total()});
    }
    return losses;
}

void add_single_gpus(Pass& pass, const Reservation& booking, const PlacementRequest& placing) {
    auto single = placing;
    single.shape.nodes = 1;
    const auto needs = needs_of(pass.cluster(), single, 1);
    for (const auto& slot : needs.front().candidates.all()) {
        for (bool added = pass.in_service(slot.node); added && held_gpus(booking) < booking.gpu_total();) {
            auto gpus = gpus_by_node(pass, booking);
            added = ++gpus[slot.node] <= count_of(pass.cluster().nodes[slot.node].gpus, booking.gpu_class()) &&
                    respread(pass, booking, gpus, placing);
        }
    }
}

// As its owner was last told.
std::vector<Loss> losses_within(const Reservation& booking, Interval when) {
    std::vector<Loss> losses;
    for (const auto& [span, gpus] : booking.losses)
        if (!span.within(when).empty())
            losses.push_back({span.within(when), gpus});
    return losses;
}

void mend(Pass& pass, const Reservation& booking) {
    auto placing = placement_request(pass, booking);
    // Newer bookings give way only as the loss comes. Those that are accepted after it were promised what was left.
    const auto senior =
        losses_ahead(pass, booking) == losses_within(booking, {pass.now, never}) ? ReservationId::none : booking.id;
    // A promise that was made goes before a start that is only planned, and being late beats being dropped.
    const auto on_time = placing.view.without(claims::floating).skipping(claims::plan, Claim::Unowned{});
    const auto even_if_late = on_time.without(claims::too_slow_for_booking);
    const auto under_windows = even_if_late.without(claims::window);
    if (!pass.has_runs(booking)) {
        for (const auto& [view, seniority] :
             {std::pair{on_time, ReservationId::none}, std::pair{even_if_late, ReservationId::none},
              std::pair{even_if_late, senior}}) {
            placing.view = view;
            if (move_whole(pass, booking, placing, seniority))
                return;
        }
    }
    placing.view = under_windows;
    if (pass.has_runs(booking) || booking.is_quota())
        return add_single_gpus(pass, booking, placing);
    for (; placing.gpus > held_gpus(booking); --placing.gpus) {
        placing.shape.nodes =
            std::min(booking.shape.nodes, divide_up(placing.gpus, divide_up(booking.gpu_total(), booking.shape.nodes)));
        if (move_whole(pass, booking, placing, senior))
            return;
    }
}

void account_for_losses(Pass& pass, const Reservation& booking) {
    const auto ahead = losses_ahead(pass, booking);
    if (ahead == losses_within(booking, {pass.now, never}))
        return;
    auto& edited = pass.ledger.edit(booking.id);
    edited.losses = losses_within(booking, {Time{}, pass.now});
    edited.losses.insert(edited.losses.end(), ahead.begin(), ahead.end());
    const Su cost = price_of(edited, edited.span, pass.zone());
    const Su refund = edited.cost - cost;
    reprice(pass.ledger, booking.id, cost, {pass.now, refund < Su::zero ? "restored" : "degraded"});

    const auto money = pass.config.app ? fmt::format("About its cost, {}.", pass.config.ask_staff())
                       : refund < Su::zero
                           ? fmt::format("The {} that were refunded are charged again.", su_text(-refund))
                           : fmt::format("You are refunded {}.", su_text(refund));
    if (ahead.empty())
        return pass.tell(booking, Code::ReservationRestored,
                         fmt::format("Your {} is whole again. {}", booking.summary(pass.zone()), money));
    Names lost;
    for (const auto& loss : ahead)
        lost.push_back(fmt::format("{} from {}", counted(loss.gpus, "GPU"), pass.zone().text(loss.span)));
    pass.tell(
        booking, Code::ReservationDegraded,
        fmt::format("Your {} loses {}, because nodes are out of service or under maintenance{}. {} It recovers by "
                    "itself if they return{}.",
                    booking.summary(pass.zone()), join(lost, " and "),
                    pass.config.app                           ? ", or have no room for it in one piece"
                    : Bookable(pass, booking).is_restricted() ? ", or are closed to you"
                                                              : "",
                    money, pass.config.app ? "" : ", and cancelling it carries no penalty"));
}

// The bookings that may lack something. The others are whole, on nodes that hold them.
std::set<ReservationId> in_doubt(const Pass& pass, const std::vector<bool>& overdrawn) {
    auto bookings = pass.stranded;
    for (const auto* reservation : pass.ledger.unlisted())
        if (reservation->is_booking())
            bookings.insert(reservation->id);
    for (NodeIndex node = 0; node < overdrawn.size(); ++node) {
        if (!overdrawn[node] && pass.seen.windows.empty())
            continue;
        const Slots there{{node, {}}};
        Time window{};
        for (const auto& entry : pass.ledger.timetable().on(pass.cluster().nodes[node].name)) {
            if (window <= entry.span.start)
                window = pass.calendar.next(there, claims::window, entry.span.start);
            if (overdrawn[node] || window < entry.span.end)
                bookings.insert(entry.booking);
        }
    }
    return bookings;
}

// Nothing tells when someone leaves a group or an account, so all bookings are looked at now and then.
void doubt_access(const Pass& pass, AccessCheck& last, std::set<ReservationId>& doubted) {
    constexpr Duration interval = 1min;
    if (pass.now < last.time + interval && last.partitions == pass.cluster().partitions)
        return;
    last = {pass.now, pass.cluster().partitions};
    for (const auto& [id, reservation] : pass.ledger.reservations()) {
        const Bookable bookable(pass, reservation);
        const auto is_allowed = [&](const Slot& slot) { return bookable.allows(slot.node); };
        if (bookable.is_restricted() && !std::ranges::all_of(pass.slots(reservation.placement), is_allowed))
            doubted.insert(id);
    }
}

void spare_overstayers(Pass& pass, const Allocation& allocation, const Reservation& booking) {
    const auto placing = placement_request(pass, booking);
    const Cause cause{Cause::Kind::booking, placing.span.start};
    const auto other_bookings = View{claims::booking}.skipping(claims::booking, booking.id);
    bool warned = false;
    bool only_warned = false;
    const auto cost_on = [&](const Slot& slot) -> std::optional<PreemptionCost> {
        const auto beside =
            pass.calendar.steps(slot.node, {cause.needed, cause.needed + 1s}, other_bookings).front().second;
        const auto victims = victims_for(pass, allocation, {slot.node, slot.load + beside, slot.tenant}, cause);
        const auto is_warned = [](const Run* run) { return run->warning().has_value(); };
        if (!victims || (only_warned && !std::all_of(victims->runs.begin(), victims->runs.end(), is_warned)))
            return std::nullopt;
        warned = warned || std::any_of(victims->runs.begin(), victims->runs.end(), is_warned);
        return victims->cost;
    };
    const auto total = [&](const Slots& slots) {
        PreemptionCost cost;
        for (const auto& slot : slots)
            cost = cost + cost_on(slot).value_or(PreemptionCost{});
        return cost;
    };

    const PreemptionCost here = total(pass.slots(booking));
    if (here == PreemptionCost{})
        return;
    // Once its jobs have been warned, it moves only where nobody else must be, so that warnings do not wander.
    only_warned = warned;
    for (const auto& need : needs_of(pass.cluster(), placing, placing.gpus / placing.shape.nodes)) {
        const auto slots = need.choose([&](const Slot& slot) {
            return pass.calendar.fits(slot, placing.span, placing.view) ? cost_on(slot) : std::nullopt;
        });
        if (slots && total(*slots) < here)
            return pass.move(booking, placement_of(*slots, pass.cluster()));
    }
}

} // namespace

void repair_bookings(Pass& pass, AccessCheck& last_check) {
    const auto overdrawn = overdrawn_nodes(pass);
    auto doubted = in_doubt(pass, overdrawn);
    doubt_access(pass, last_check, doubted);
    const auto if_live = [&](ReservationId id, const auto& deal_with) {
        if (const auto* booking = pass.ledger.find(id);
            booking && booking->is_booking() && booking->span.end > pass.now)
            deal_with(*booking);
    };
    // The newest give way first, and the oldest are mended first.
    for (auto id = doubted.rbegin(); id != doubted.rend(); ++id)
        if_live(*id, [&](const Reservation& booking) { shed(pass, booking, overdrawn); });
    // Mending one may take the nodes of a newer one, which then has its own turn.
    const auto& changed = pass.ledger.changes().reservations;
    for (auto id = doubted.begin(); id != doubted.end(); ++id) {
        if_live(*id, [&](const Reservation& booking) {
            if (!losses_ahead(pass, booking).empty())
                mend(pass, booking);
        });
        if (const auto next = changed.upper_bound(*id); next != changed.end())
            doubted.insert(next->first);
    }
    for (const auto id : doubted)
        if_live(id, [&](const Reservation& booking) { account_for_losses(pass, booking); });
}

void replace_bookings(Pass& pass, const Allocation& allocation) {
    for (const auto* booking : pass.watch_near_bookings())
        if (pass.timers.reached_or_set(booking->span.start - pass.lead()) && booking->span.end > pass.now &&
            !pass.has_runs(*booking) && !booking->degraded(pass.now) && !pass.being_cleared.contains(booking->id) &&
            booking->gpu_total() % booking->shape.nodes == 0)
            spare_overstayers(pass, allocation, *booking);
}

} // namespace gpuresv
