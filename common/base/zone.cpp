#include "common/base/zone.h"

#include "common/base/refusal.h"
#include "common/base/text.h"

#include <fmt/core.h>

namespace gpuresv {

Zone::Zone(const std::string& name) {
    if (name.empty())
        zone_ = cctz::local_time_zone();
    else if (name.starts_with('/') || name.find("..") != std::string::npos || !cctz::load_time_zone(name, &zone_))
        throw malformed(quote(name) + " is not a time zone. Write a name such as 'America/Los_Angeles'.");
}

std::string Zone::format(const std::string& pattern, Time time) const { return cctz::format(pattern, time, zone_); }

std::string Zone::clock(Time time) const { return format(local(time).second() == 0 ? "%H:%M" : "%H:%M:%S", time); }

std::string Zone::text(Time time) const {
    return time >= never ? "further notice" : format("%Y-%m-%d ", time) + clock(time) + format(" %Z", time);
}

std::string Zone::text(Interval span) const {
    if (format("%F%Z", span.start) != format("%F%Z", span.end))
        return text(span.start) + " to " + text(span.end);
    return format("%Y-%m-%d ", span.start) + clock(span.start) + " to " + clock(span.end) + format(" %Z", span.end);
}

Interval Zone::until_change(Interval span) const {
    cctz::time_zone::civil_transition change;
    return zone_.next_transition(span.start, &change) ? span.until(zone_.lookup(change.to).trans) : span;
}

Time Zone::exactly_at(cctz::civil_second local) const {
    const auto found = zone_.lookup(local);
    if (found.kind == cctz::time_zone::civil_lookup::UNIQUE)
        return found.pre;
    const std::string with_offset = "%Y-%m-%dT%H:%M:%S%Ez";
    throw malformed(fmt::format("A clock change {} {}. Write {} or {}.",
                                found.kind == cctz::time_zone::civil_lookup::SKIPPED ? "skips" : "repeats",
                                cctz::format("%Y-%m-%d %H:%M", Zone().at(local), {}),
                                format(with_offset, std::min(found.pre, found.post)),
                                format(with_offset, std::max(found.pre, found.post))));
}

} // namespace gpuresv
