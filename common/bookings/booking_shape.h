// Turns what someone asks to book into a class, a count and a shape that the cluster could hold.
#pragma once

#include "common/bookings/book.h"

namespace gpuresv {

// A booking with only its GPUs and shape filled in. Throws a Refusal that names the most that is possible.
Reservation shaped_booking(const Cluster& cluster, const BookingRequest& request);

} // namespace gpuresv
