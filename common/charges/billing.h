// Turns changes in what a reservation costs into ledger entries.
#pragma once

#include "common/ledger/books.h"

namespace gpuresv {

// Who did what, and when.
struct Deed {
    Time time;
    std::string what;
    std::string actor = by_gpuresv;
};

Entry entry_for(const Reservation& reservation, Su amount, const Deed& deed);

// Charges the whole cost of a reservation that has not been billed.
void bill(Books& books, ReservationId id, const Deed& deed);

// Sets the cost, and if the reservation has been billed, charges or refunds the difference.
void reprice(Books& books, ReservationId id, Su cost, const Deed& deed);

// Ends a reservation at `deed.time`, so that it costs the time up to then and `penalty`.
Reservation end_reservation(Books& books, ReservationId id, Reservation::State state, const Deed& deed,
                            const Zone& zone, Su penalty = Su::zero);

// What a purse has spent in the budget period around `start`, leases that are about to be billed included.
Su committed(const Books& books, const Purse& purse, BudgetPeriod period, Time start, const Zone& zone);

} // namespace gpuresv
