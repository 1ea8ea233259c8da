// The reservation app's say in stopping overstayers.
#pragma once

#include "common/decide/victims.h"

namespace gpuresv::app {

// Whether the stop rests on the app's bookings and leases, and the app cannot tell whether those still stand.
bool is_out_for(const Pass& pass, const Cause& cause);

// Whether a stop may begin at `begins`. A victim may have been extended at the app a moment ago, or the booking that it
// is to make way for cancelled, so the app is polled first.
bool is_current_for(Pass& pass, const Cause& cause, Time begins);

// Asks the app whom it would stop, if it has a choice and the site wants that.
void consult(Pass& pass, const Victims& victims);
bool would_stop(const Pass& pass, const Run& run);

void forget_old_questions(Pass& pass);

} // namespace gpuresv::app
