// Finds nodes for a booking.
#pragma once

#include "common/calendar/board.h"

namespace gpuresv {

// What a booking must leave room for, the overstayers that could not be gone in time included.
inline constexpr unsigned booking_view = prior_claims | Claim::notice | Claim::grace;

struct Wish {
    std::string gpu_class;
    int gpus = 0;
    BookingShape shape;
    Interval span;
    View view{booking_view};
    // Nodes that it must include, each with at least these GPUs.
    Slots around;
    // Empty allows all.
    std::function<bool(NodeIndex)> allowed;
};

// For the rest of a booking, wherever it stands now.
Wish wish_of(const Board& board, const Reservation& booking);

// `gpus` of a booking on one node, with their cores and memory.
Load booking_load(const Node& node, const std::string& gpu_class, int gpus, const BookingShape& shape);

// The nodes that could ever hold `gpus` of a wish: one Need for each alternative of its constraint.
std::vector<Need> needs_of(const Cluster& cluster, const Wish& wish, int gpus);

// Packs bookings tightly, and keeps those that open soon clear of running jobs where it can.
std::optional<Placement> place(const Board& board, const Wish& wish);

// The first start from `wish.span.start` on at which `place` succeeds, or `never`.
Time earliest_start(const Board& board, Wish wish);

// Whether a booking has GPUs to spare on those nodes, from `from` to its end, for a job that may hold
// some of them already.
bool has_room(const Board& board, const Reservation& booking, const Slots& wanted, Time from, RunId run);

} // namespace gpuresv
