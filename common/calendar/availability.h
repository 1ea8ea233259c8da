// How many GPUs of a class are not promised, over time.
#pragma once

#include "common/calendar/board.h"

namespace gpuresv {

struct Availability {
    Interval span;
    int free = 0;
    // Under maintenance or another Slurm reservation.
    int set_aside = 0;
};

// Covers `span` without gaps, with a new stretch at each change.
std::vector<Availability> availability(const Board& board, const std::string& gpu_class, Interval span);

} // namespace gpuresv
