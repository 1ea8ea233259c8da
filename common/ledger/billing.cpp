#include "common/ledger/billing.h"

namespace gpuresv {

Entry entry_for(const Reservation& reservation, Su amount, const ChargeContext& context) {
    return {.time = context.time,
            .reservation = reservation.id,
            .payer = reservation.payer,
            .period = reservation.span.start,
            .member = reservation.payer.team ? Su::zero : amount,
            .pool = amount,
            .what = context.what,
            .actor = context.actor};
}

void bill(LedgerCache& ledger, ReservationId id, const ChargeContext& context) {
    auto& reservation = ledger.edit(id);
    if (!std::exchange(reservation.billed, true))
        ledger.append(entry_for(reservation, reservation.cost, context));
}

void reprice(LedgerCache& ledger, ReservationId id, Su cost, const ChargeContext& context) {
    auto& reservation = ledger.edit(id);
    if (reservation.billed)
        ledger.append(entry_for(reservation, cost - reservation.cost, context));
    reservation.cost = cost;
}

Reservation end_reservation(LedgerCache& ledger, ReservationId id, Reservation::State state,
                            const ChargeContext& context, const Zone& zone, Su penalty) {
    auto& live = ledger.edit(id);
    if (context.time < live.span.end) {
        reprice(ledger, id, price_of(live, {live.span.start, context.time}, zone), context);
        if (state == Reservation::State::ended)
            live.span.end = std::max(context.time, live.span.start);
    }
    auto ended = live;
    ended.state = state;
    ended.penalty = penalty;
    if (state != Reservation::State::ended)
        ended.closed = context.time;
    ledger.append(entry_for(ended, penalty, {context.time, "penalty", context.actor}));
    ledger.close(ended);
    return ended;
}

} // namespace gpuresv
