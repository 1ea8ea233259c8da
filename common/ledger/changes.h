// What people can do to a reservation that exists. Each throws a Refusal and leaves the rolling back to its caller.
#pragma once

#include "common/calendar/schedule.h"

namespace gpuresv {

// Ends a booking now. Its jobs move or are stopped by the next pass.
Reservation end_booking(Schedule& schedule, const Reservation& booking, Reservation::State state,
                        const std::string& actor, bool penalise);

// The penalty for cancelling `delay` from now. A booking that is free to cancel now counts as free then, so that nobody
// who is told "no penalty" agrees to one.
Su penalty_after(Duration delay, const World& world, const Reservation& booking);
inline bool pays_penalties(const Person& person) { return !person.administrator; }

// The booking and, with `series`, the later ones of its series that have the same owner. `cancel` cancels these.
LedgerCache::List to_cancel(const Schedule& schedule, const Person& person, const Reservation& booking, bool series);
std::vector<Reservation> cancel(Schedule& schedule, const Person& person, const Reservation& booking, bool series);

// Returns false if the calendar has no room.
bool lengthen(Schedule& schedule, const Reservation& booking, Time end);
void extend(Schedule& schedule, const Person& person, const Reservation& booking, Duration more);

// Lengthens a running job's guarantee by a lease, which it returns.
const Reservation& extend_job(Schedule& schedule, const Person& person, const Run& run, Duration more);

// With both, the booking's jobs move or are stopped by the next pass.
void hand_over(Schedule& schedule, const Reservation& booking, const Payer& owner);
void adopt(Schedule& schedule, const Person& person, const Reservation& booking);

// Lifts the member's part of a penalty, and with `pool` the pool's too.
Reservation waive(Schedule& schedule, const Person& person, Reservation booking, bool pool);

} // namespace gpuresv
