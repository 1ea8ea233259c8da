// Times, durations and sizes as people type them. Anything else throws a `malformed` Refusal that quotes it.
#pragma once

#include "common/base/zone.h"

#include <string_view>

namespace gpuresv {

// Slurm's forms ("90" is minutes, "2:30:00", "1-12"), and "45s", "1h30m", "1.5 hours", "7d".
Duration parse_duration(std::string_view text);

// Slurm's forms ("now+90" is seconds, "now+2hours", "tomorrow", "16:00"), "tomorrow 09:00", "2027-01-05 09:00" and
// RFC 3339. libslurm's parser cannot serve: it knows one zone, reads the clock itself and hides DST changes.
Time parse_time(std::string_view text, const Zone& zone, Time now);

cctz::civil_day parse_day(std::string_view text, const Zone& zone, Time now);

// Megabytes, from "4000", "4G" or "4GB".
std::int64_t parse_memory(std::string_view text);

} // namespace gpuresv
