#include "common/charges/billing.h"

namespace gpuresv {
namespace {

bool draws_on(const Reservation& reservation, const Purse& purse) {
    const auto& payer = reservation.payer;
    return payer.workspace == purse.workspace && (!purse.user || (!payer.team && payer.user == *purse.user));
}

} // namespace

Entry entry_for(const Reservation& reservation, Su amount, const Deed& deed) {
    return {.time = deed.time,
            .reservation = reservation.id,
            .payer = reservation.payer,
            .period = reservation.span.start,
            .member = reservation.payer.team ? Su::zero : amount,
            .pool = amount,
            .what = deed.what,
            .actor = deed.actor};
}

void bill(Books& books, ReservationId id, const Deed& deed) {
    auto& reservation = books.edit(id);
    if (!std::exchange(reservation.billed, true))
        books.append(entry_for(reservation, reservation.cost, deed));
}

void reprice(Books& books, ReservationId id, Su cost, const Deed& deed) {
    auto& reservation = books.edit(id);
    if (reservation.billed)
        books.append(entry_for(reservation, cost - reservation.cost, deed));
    reservation.cost = cost;
}

Reservation end_reservation(Books& books, ReservationId id, Reservation::State state, const Deed& deed,
                            const Zone& zone, Su penalty) {
    auto& live = books.edit(id);
    if (deed.time < live.span.end) {
        reprice(books, id, live.price_of({live.span.start, deed.time}, zone), deed);
        if (state == Reservation::State::ended)
            live.span.end = std::max(deed.time, live.span.start);
    }
    auto ended = live;
    ended.state = state;
    ended.penalty = penalty;
    if (state != Reservation::State::ended)
        ended.closed = deed.time;
    books.append(entry_for(ended, penalty, {deed.time, "penalty", deed.actor}));
    books.close(ended);
    return ended;
}

Su committed(const Books& books, const Purse& purse, BudgetPeriod period, Time start, const Zone& zone) {
    Su total{};
    if (period == BudgetPeriod::open) {
        for (const auto* reservation : purse.user ? books.of_user(*purse.user) : books.of_workspace(purse.workspace))
            if (draws_on(*reservation, purse))
                total += reservation->cost;
        return total;
    }
    const auto span = budget_period(period, start, zone);
    for (const auto* lease : books.unbilled())
        if (draws_on(*lease, purse) && span.contains(lease->span.start))
            total += lease->cost;
    return total + books.spent(purse, span);
}

} // namespace gpuresv
