#include "common/calendar/bringing.h"
#include "common/calendar/repacking.h"
#include "common/charges/billing.h"
#include "common/decide/stages.h"

#include <fmt/core.h>

namespace gpuresv {
namespace {

int held_gpus(const Reservation& booking) { return total_of(gpus_of(booking.placement)); }

std::vector<bool> overdrawn_nodes(const Pass& pass) {
    std::vector<bool> overdrawn;
    for (NodeIndex node = 0; node < pass.cluster().nodes.size(); ++node) {
        const auto room = pass.calendar.room(node, {pass.now, never}, {firm_claims});
        overdrawn.push_back(room != room.at_least({}));
    }
    return overdrawn;
}

// Gives up what the booking's nodes no longer have. What its running jobs use, it keeps.
void shed(Pass& pass, const Reservation& booking, const std::vector<bool>& overdrawn) {
    const auto span = booking.span.from(pass.now);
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
        if (overdrawn[*index]) {
            auto others = View{firm_claims}.skipping(Claim::booking, format_as(booking.id));
            for (const auto* run : pass.runs_in(booking))
                others = others.skipping(run_claims, format_as(run->id));
            const int used = pass.used(booking, *index, span).gpu_total();
            for (int gpus = slot.load.gpu_total(); gpus > used && !pass.calendar.fits(slot, span, others);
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
    if (pass.seen.windows.empty() || booking.standing)
        return losses;
    for (const auto& slot : pass.slots(booking.placement)) {
        const auto steps = pass.calendar.steps(slot.node, span, {Claim::window});
        for (std::size_t step = 0; step + 1 < steps.size(); ++step)
            if (steps[step].second != Load{})
                losses.push_back({{steps[step].first, steps[step + 1].first}, slot.load.gpu_total()});
    }
    return losses;
}

void add_single_gpus(Pass& pass, const Reservation& booking, const Wish& wish) {
    auto single = wish;
    single.shape.nodes = 1;
    const auto needs = needs_of(pass.cluster(), single, 1);
    for (const auto& slot : needs.front().candidates.all()) {
        for (bool added = pass.cluster().nodes[slot.node].up; added && held_gpus(booking) < booking.gpu_total();) {
            auto gpus = gpus_by_node(pass, booking);
            added = ++gpus[slot.node] <= count_of(pass.cluster().nodes[slot.node].gpus, booking.gpu_class()) &&
                    respread(pass, booking, gpus, wish);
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
    auto wish = wish_of(pass, booking);
    // Newer bookings give way only as the loss comes. Those that are accepted after it were promised what was left.
    const auto senior =
        losses_ahead(pass, booking) == losses_within(booking, {pass.now, never}) ? ReservationId::none : booking.id;
    // A promise that was made goes before a start that is only planned, and being late beats being dropped.
    const auto on_time = wish.view.without(Claim::floating).skipping(Claim::plan, 0);
    const auto even_if_late = on_time.without(Claim::notice | Claim::grace);
    const auto under_windows = even_if_late.without(Claim::window);
    if (!pass.has_runs(booking)) {
        for (const auto& [view, seniority] :
             {std::pair{on_time, ReservationId::none}, std::pair{even_if_late, ReservationId::none},
              std::pair{even_if_late, senior}}) {
            wish.view = view;
            if (move_whole(pass, booking, wish, seniority))
                return;
        }
    }
    wish.view = under_windows;
    if (pass.has_runs(booking) || booking.standing)
        return add_single_gpus(pass, booking, wish);
    for (; wish.gpus > held_gpus(booking); --wish.gpus) {
        wish.shape.nodes =
            std::min(booking.shape.nodes, divide_up(wish.gpus, divide_up(booking.gpu_total(), booking.shape.nodes)));
        if (move_whole(pass, booking, wish, senior))
            return;
    }
}

void account_for_losses(Pass& pass, const Reservation& booking) {
    const auto ahead = losses_ahead(pass, booking);
    if (ahead == losses_within(booking, {pass.now, never}))
        return;
    auto& edited = pass.books.edit(booking.id);
    edited.losses = losses_within(booking, {Time{}, pass.now});
    edited.losses.insert(edited.losses.end(), ahead.begin(), ahead.end());
    const Su cost = edited.price_of(edited.span, pass.zone());
    const Su refund = edited.cost - cost;
    reprice(pass.books, booking.id, cost, {pass.now, refund < Su::zero ? "restored" : "degraded"});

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
                    pass.config.app ? ", or have no room for it in one piece" : "", money,
                    pass.config.app ? "" : ", and cancelling it carries no penalty"));
}

// The bookings that may lack something. The others are whole, on nodes that hold them.
std::set<ReservationId> in_doubt(const Pass& pass, const std::vector<bool>& overdrawn) {
    auto bookings = pass.stranded;
    for (const auto* reservation : pass.books.unlisted())
        if (reservation->is_booking())
            bookings.insert(reservation->id);
    for (NodeIndex node = 0; node < overdrawn.size(); ++node) {
        if (!overdrawn[node] && pass.seen.windows.empty())
            continue;
        const Slots there{{node, {}}};
        Time window{};
        for (const auto& entry : pass.books.timetable().on(pass.cluster().nodes[node].name)) {
            if (window <= entry.span.start)
                window = pass.calendar.next(there, Claim::window, entry.span.start);
            if (overdrawn[node] || window < entry.span.end)
                bookings.insert(entry.booking);
        }
    }
    return bookings;
}

} // namespace

void repair_bookings(Pass& pass) {
    const auto overdrawn = overdrawn_nodes(pass);
    auto doubted = in_doubt(pass, overdrawn);
    const auto if_live = [&](ReservationId id, const auto& deal_with) {
        if (const auto* booking = pass.books.find(id); booking && booking->is_booking() && booking->span.end > pass.now)
            deal_with(*booking);
    };
    // The newest give way first, and the oldest are mended first.
    for (auto id = doubted.rbegin(); id != doubted.rend(); ++id)
        if_live(*id, [&](const Reservation& booking) { shed(pass, booking, overdrawn); });
    // Mending one may take the nodes of a newer one, which then has its own turn.
    const auto& changed = pass.books.changes().reservations;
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

} // namespace gpuresv
