// A job's guarantee as a chain of reservations: adding links, using them up and cutting them off.
// All of these edit a Run, so they are called inside Board::change.
#pragma once

#include "common/base/refusal.h"
#include "common/calendar/board.h"

namespace gpuresv {

// The standing booking of a workspace and class, or null.
const Reservation* standing_booking(const Books& books, const std::string& workspace, const std::string& gpu_class);

// What a lease must leave room for. Its workspace's guaranteed GPUs are not kept from it.
View lease_view(const Board& board, const std::string& workspace, const std::string& gpu_class);

// A lease that is not yet in the ledger.
Reservation draft_lease(const World& world, const Run& run, Interval span);

// Adds a link at the chain's end, which is where its span must begin.
void append_lease(Board& board, Run& run, Reservation lease, const std::string& actor = by_gpuresv);

// How much of a booking a run could have from `from` on: up to its end, or to a window on the run's nodes.
Interval usable_span(const Board& board, const Run& run, const Reservation& booking, Time from);

// Links a run to a booking from `span.start` on, by a lease that the pool pays if the booking is a standing one.
// Leases give way to it, and go on after it if they reached further.
void link_to(Board& board, Run& run, const Reservation& booking, Interval span);

// From now on the run has, and its leases pay for, only what it has kept of its nodes.
void shrink_to(Board& board, Run& run, const Placement& kept);

// Whether the workspace's rules allow the run that time on its guaranteed GPUs.
bool pool_can_pay(const Board& board, const Run& run, Interval span);

// Why the run cannot have a lease from its guarantee up to `until`, if it cannot.
std::optional<Refusal> check_follow_on(const Board& board, const Run& run, const Person& asker, Time until);

// Uses up the links that are over by `time`.
void advance_chain(Board& board, Run& run, Time time);

// Drops the chain from `time` on, and refunds its leases.
void cut_chain(Board& board, Run& run, Time time);

// Charges the overstay up to `time`, as far as it has not been. The grace of a stop is overstay too.
void bill_overstay(Board& board, Run& run, Time time);

// What users are told: a heterogeneous job is safe only while all its components are.
Time stated_guarantee(const Books& books, const Run& run);

} // namespace gpuresv
