// What the reservation app must be told.
#pragma once

#include "common/decide/pass.h"

namespace gpuresv::app {

// For a lease that no job has run on.
void give_back(Pass& pass, const Reservation& lease);

// For a run that has ended at `time`, before its chain is cut.
void report_overstay(Pass& pass, const Run& run, Time time);

// Cancels at the app what this pass has ended early here.
void report_endings(Pass& pass);

// Lets jobs that were denied for lack of room ask again at once.
void expect_room(Pass& pass);

} // namespace gpuresv::app
