// Moves bookings to other nodes. Repacking makes room by moving those that no job uses yet, and migrating moves a
// booking to where one of its jobs is or could start.
#pragma once

#include "common/calendar/placing.h"

namespace gpuresv {

// As `place`, but may move other bookings. The caller must take the room. Changes nothing if it fails.
// Bookings newer than `seniority`, if given, may be left without nodes.
std::optional<Placement> place_repacking(Schedule& schedule, const PlacementRequest& placing,
                                         ReservationId seniority = ReservationId::none);

// Places a booking anew in that way. Its old place is free for the bookings that make way for it.
bool move_whole(Schedule& schedule, const Reservation& booking, const PlacementRequest& placing,
                ReservationId seniority = ReservationId::none);

// Makes room on nodes that are already chosen. Bookings that open by `fixed_until` stay where they are.
bool clear_by_repacking(Schedule& schedule, const Slots& slots, const PlacementRequest& placing, Time fixed_until = {});

// Gives the booking room for `wanted` from `from` on. One that no job uses moves whole and keeps its shape; of
// another, or a quota, only spare GPUs move, and only a quota may change its shape by that. `run` is
// the job if it already runs there. Changes nothing if it fails.
bool migrate(Schedule& schedule, const Reservation& booking, const Slots& wanted, Time from, RunId run = RunId::none);

// Sets the booking's GPUs on each node, if that is in its shape and the calendar has room for what it adds or can be
// repacked to.
bool respread(Schedule& schedule, const Reservation& booking, const std::map<NodeIndex, int>& gpus,
              PlacementRequest placing);

std::map<NodeIndex, int> gpus_by_node(const Schedule& schedule, const Reservation& booking);

} // namespace gpuresv
