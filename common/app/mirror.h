// Keeps the ledger in step with what the reservation app lists. New bookings get their nodes from the repair stage.
#pragma once

#include "common/decide/pass.h"

namespace gpuresv::app {

void follow_listings(Pass& pass);

} // namespace gpuresv::app
