// Makes room for a booking by moving others that no job uses yet.
#pragma once

#include "common/calendar/placing.h"

namespace gpuresv {

// As `place`, but may move other bookings. The caller must take the room. Changes nothing if it fails.
// Bookings newer than `seniority`, if given, may be left without nodes.
std::optional<Placement> place_repacking(Board& board, const Wish& wish, ReservationId seniority = ReservationId::none);

// Places a booking anew in that way. Its old place is free for the bookings that make way for it.
bool move_whole(Board& board, const Reservation& booking, const Wish& wish,
                ReservationId seniority = ReservationId::none);

// Makes room on nodes that are already chosen. Bookings that open by `fixed_until` stay where they are.
bool clear_by_repacking(Board& board, const Slots& slots, const Wish& wish, Time fixed_until = {});

} // namespace gpuresv
