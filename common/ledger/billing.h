// Turns changes in what a reservation costs into ledger entries.
#pragma once

#include "common/model/ledger_cache.h"
#include "common/policy/prices.h"

namespace gpuresv {

// Who did what, and when.
struct ChargeContext {
    Time time;
    std::string what;
    std::string actor = by_gpuresv;
};

Entry entry_for(const Reservation& reservation, Su amount, const ChargeContext& context);

// Charges the whole cost of a reservation that has not been billed.
void bill(LedgerCache& ledger, ReservationId id, const ChargeContext& context);

// Sets the cost, and if the reservation has been billed, charges or refunds the difference.
void reprice(LedgerCache& ledger, ReservationId id, Su cost, const ChargeContext& context);

// Ends a reservation at `context.time`, so that it costs the time up to then and `penalty`.
Reservation end_reservation(LedgerCache& ledger, ReservationId id, Reservation::State state,
                            const ChargeContext& context, const Zone& zone, Su penalty = Su::zero);

} // namespace gpuresv
