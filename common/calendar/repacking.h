// Makes room for a booking by moving others that no job uses yet.
#pragma once

#include "common/calendar/placing.h"

namespace gpuresv {

// As `place`, but may move other bookings. The caller must take the room. Changes nothing if it fails.
// Bookings newer than `seniority`, if given, may be left without nodes.
std::optional<Placement> place_repacking(Board& board, const Wish& wish, ReservationId seniority = ReservationId::none);

// The same for nodes that are already chosen.
bool clear_by_repacking(Board& board, const Slots& slots, const Wish& wish);

} // namespace gpuresv
