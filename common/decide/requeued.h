// Which bookings a job may use, and what becomes of one that is requeued as its booking ends.
#pragma once

#include "common/decide/pass.h"

namespace gpuresv {

// Its owner's bookings and its team's. A requeued job does not return to one that ends within the lead of its --signal,
// because it may have left on that signal and would get it again at once.
Bookings bookings_open_to(const Pass& pass, const Job& job);

// Those of them that its --reservation names.
Bookings bookings_named_by(const Pass& pass, const Job& job);

// Whether a job that has just been requeued is to drop its --reservation and go on with a lease.
bool has_outlived_its_booking(const Pass& pass, const Job& job);

} // namespace gpuresv
