// Brings a booking to the nodes where a job is, or could start.
#pragma once

#include "common/calendar/placing.h"

namespace gpuresv {

// Gives the booking room for `wanted` from `from` on. One that no job uses moves whole and keeps its shape; of
// another, or a standing one, only spare GPUs move, and only a standing one may change its shape by that. `run` is
// the job if it already runs there. Changes nothing if it fails.
bool bring(Board& board, const Reservation& booking, const Slots& wanted, Time from, RunId run = RunId::none);

// Sets the booking's GPUs on each node, if that is in its shape and the calendar has room for what it adds or can be
// repacked to.
bool respread(Board& board, const Reservation& booking, const std::map<NodeIndex, int>& gpus, Wish wish);

std::map<NodeIndex, int> gpus_by_node(const Board& board, const Reservation& booking);

} // namespace gpuresv
