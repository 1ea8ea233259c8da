// Answers in the formats that calendars and spreadsheets read.
#pragma once

#include "common/base/json.h"
#include "common/base/time.h"

namespace gpuresv {

// RFC 5545, with an event for each booking.
std::string icalendar(const std::vector<Json>& reservations, Time now);

// RFC 4180, with a line of the keys first.
std::string csv(const std::vector<std::string>& keys, const std::vector<Json>& rows);

} // namespace gpuresv
