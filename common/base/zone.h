// The time zone in which people read and type times.
#pragma once

#include "common/base/time.h"

#include <cctz/time_zone.h>
#include <string>

namespace gpuresv {

class Zone {
public:
    // UTC.
    Zone() = default;
    // "" is the system's zone. Throws a Refusal for a name that is not in the time-zone database.
    explicit Zone(const std::string& name);

    // "2027-01-05 09:00 PST", with seconds only where they count.
    std::string text(Time time) const;
    // "2027-01-05 09:00 to 17:00 PST".
    std::string text(Interval span) const;

    cctz::civil_second local(Time time) const { return cctz::convert(time, zone_); }
    // The nearest reading where a DST change skips or repeats `local`.
    Time at(cctz::civil_second local) const { return cctz::convert(local, zone_); }
    // Throws a Refusal with both readings where a DST change skips or repeats `local`.
    Time exactly_at(cctz::civil_second local) const;
    // The part of `span` before the clocks first change in it.
    Interval until_change(Interval span) const;

    bool operator==(const Zone&) const = default;

private:
    std::string format(const std::string& pattern, Time time) const;
    std::string clock(Time time) const;

    cctz::time_zone zone_;
};

} // namespace gpuresv
