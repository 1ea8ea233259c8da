// Instants and spans. Whole seconds, because Slurm counts no finer.
#pragma once

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>

namespace gpuresv {

using namespace std::chrono_literals;
using Duration = std::chrono::seconds;
using Time = std::chrono::sys_seconds;

// Far beyond any real value, yet small enough that sums of them cannot overflow.
inline constexpr Duration forever{1LL << 37};
inline constexpr Time never{forever};

constexpr Time from_unix(std::int64_t seconds) { return Time{Duration{seconds}}; }
constexpr std::int64_t to_unix(Time time) { return time.time_since_epoch().count(); }
constexpr Time after(Time time, Duration span) { return std::min(time + span, never); }

// Half open: `end` is the first second outside.
struct Interval {
    Time start;
    Time end;

    constexpr bool empty() const { return end <= start; }
    constexpr Duration length() const { return empty() ? 0s : end - start; }
    constexpr bool contains(Time time) const { return start <= time && time < end; }
    constexpr Interval within(Interval other) const { return {std::max(start, other.start), std::min(end, other.end)}; }
    constexpr Interval from(Time time) const { return {std::max(start, time), end}; }
    constexpr Interval until(Time time) const { return {start, std::min(end, time)}; }
    constexpr bool overlaps(Interval other) const { return !within(other).empty(); }
    bool operator==(const Interval&) const = default;

    static void fields(auto& self, auto&& field) {
        field("start", self.start);
        field("end", self.end);
    }
};

Time current_time();

// RFC 3339 in UTC, for programs.
std::string utc_text(Time time);
// Reads only what that writes.
std::optional<Time> from_utc_text(const std::string& text);

// "1h30m", as people read it and `parse_duration` takes it.
std::string duration_text(Duration span);

// "1-12:30:00", as --time takes it.
std::string slurm_duration_text(Duration span);

} // namespace gpuresv
