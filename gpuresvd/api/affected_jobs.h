// The jobs that lose something when bookings are cancelled or handed over.
#pragma once

#include "common/base/json.h"
#include "common/calendar/board.h"
#include "gpuresvd/api/arguments.h"

#include <set>

namespace gpuresv {

class AffectedJobs {
public:
    // To be made before the bookings change.
    AffectedJobs(const Board& board, const Books::List& bookings);

    // Adds the jobs to the answer of a change. Refuses the change if the argument `stops` is given and lacks a job
    // that would be stopped.
    Json added_to(Json answer, const Arguments& given) const;

private:
    // They are in one of the bookings now.
    std::set<JobId> stopped_;
    // Their guarantee goes on into one of the bookings.
    std::set<JobId> shortened_;
    std::set<JobId> waiting_;
};

} // namespace gpuresv
