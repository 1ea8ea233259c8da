// What people can do to a reservation that exists. Each throws a Refusal and leaves the rolling back to its caller.
#pragma once

#include "common/calendar/board.h"

namespace gpuresv {

// Ends a booking now. Its jobs move or are stopped by the next pass.
Reservation end_booking(Board& board, const Reservation& booking, Reservation::State state, const std::string& actor,
                        bool penalise);

// With `series`, also the rest of its series.
std::vector<Reservation> cancel(Board& board, const Person& person, const Reservation& booking, bool series);

// Returns false if the calendar has no room.
bool lengthen(Board& board, const Reservation& booking, Time end);
void extend(Board& board, const Person& person, const Reservation& booking, Duration more);

// Lengthens a running job's guarantee by a lease, which it returns.
const Reservation& extend_job(Board& board, const Person& person, const Run& run, Duration more);

// Both return the jobs that lose the booking.
std::vector<JobId> hand_over(Board& board, const Reservation& booking, const Payer& owner);
std::vector<JobId> adopt(Board& board, const Person& person, const Reservation& booking);

// Lifts the member's part of a penalty, and with `pool` the pool's too.
Reservation waive(Board& board, const Person& person, Reservation booking, bool pool);

} // namespace gpuresv
