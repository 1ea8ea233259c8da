#include "gpuresvd/service/remote_leases.h"

#include "common/bookings/booking_shape.h"
#include "common/calendar/repacking.h"
#include "common/charges/billing.h"
#include "common/rules/rules.h"

#include <fmt/core.h>

namespace gpuresv {
namespace {

// The controller chooses the real nodes and only a count is asked for here, so any shape will do. The tightest leaves
// the most room for bookings.
void place_in_any_shape(Board& board, Reservation& lease) {
    const auto has_class = [&](const Node& node) { return count_of(node.gpus, lease.gpu_class()) > 0; };
    const auto nodes = std::count_if(board.cluster().nodes.begin(), board.cluster().nodes.end(), has_class);
    for (; lease.shape.nodes <= std::min<std::int64_t>(lease.gpu_total(), nodes); ++lease.shape.nodes) {
        if (auto placement = place_repacking(board, wish_of(board, lease))) {
            lease.placement = std::move(*placement);
            return;
        }
    }
    // The refusal names no time to retry, because a controller would sleep until then, and leases mostly end early.
    throw denied_for_now("capacity_physical", fmt::format("There is no room for {} for the next {}.",
                                                          gpus_text(lease.gpus), duration_text(lease.span.length())));
}

} // namespace

Reservation admit_remote(Board& board, const Person& person, const RemoteRequest& ask, const std::string& actor) {
    Reservation wanted{.kind = ask.duration ? Reservation::Kind::lease : Reservation::Kind::best_effort,
                       .payer = {ask.workspace, person.uid, person.name},
                       .gpus = {{ask.gpu_class, ask.gpus}},
                       .span = {board.now, board.now + ask.duration.value_or(0s)},
                       .created = board.now,
                       .remote_key = ask.key,
                       .notes = ask.notes};
    wanted.pricing = pricing_of(wanted.gpus, board.config);
    wanted.cost = wanted.price_of(wanted.span, board.zone());
    if (auto refusal = check_rules(board, board.books, person, wanted, wanted.cost))
        throw std::move(*refusal);
    try {
        wanted.shape = shaped_booking(board.cluster(), {.gpu_class = ask.gpu_class, .gpus = ask.gpus}).shape;
    } catch (const Refusal& infeasible) {
        throw denied("capacity_physical", infeasible.what());
    }
    if (!ask.duration)
        return end_reservation(board.books, board.books.add(wanted).id, Reservation::State::ended, {board.now},
                               board.zone());
    place_in_any_shape(board, wanted);
    const auto& lease = board.add(std::move(wanted));
    bill(board.books, lease.id, {board.now, "leased", actor});
    return lease;
}

Reservation end_remote_lease(const World& world, Books& books, const Reservation& lease, Reservation::State state,
                             const std::string& actor) {
    books.append(Use{Use::Kind::lease, lease.payer, lease.span.until(world.now), lease.gpu_total()});
    return end_reservation(books, lease.id, state, {world.now, "refund", actor}, world.zone());
}

Time end_expired_remote_leases(const World& world, Books& books) {
    std::vector<const Reservation*> expired;
    Time next = never;
    for (const auto* reservation : books.unlisted()) {
        if (!reservation->is_remote())
            continue;
        if (reservation->span.end <= world.now)
            expired.push_back(reservation);
        else
            next = std::min(next, reservation->span.end);
    }
    for (const auto* lease : expired)
        end_remote_lease(world, books, *lease, Reservation::State::ended, by_gpuresv);
    return next;
}

} // namespace gpuresv
