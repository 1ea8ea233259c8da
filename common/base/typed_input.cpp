#include "common/base/typed_input.h"

#include "common/base/refusal.h"
#include "common/base/text.h"

#include <array>
#include <cmath>

namespace gpuresv {
namespace {

constexpr Duration longest_duration = 24h * 36500;
constexpr std::string_view digits = "0123456789";

// Lower case, with the blanks that arrive by copy and paste made plain.
std::string normalised(std::string_view text) {
    auto result = lower(text);
    for (const std::string_view blank : {"\u00a0", "\u202f", "\t", "  "})
        for (auto at = result.find(blank); at != std::string::npos; at = result.find(blank))
            result.replace(at, blank.size(), " ");
    return std::string(trim(result));
}

std::string_view take_while(std::string_view& text, std::string_view allowed) {
    const auto taken = text.substr(0, text.find_first_not_of(allowed));
    text = trim(text.substr(taken.size()));
    return taken;
}

std::optional<Duration> unit_named(std::string_view word) {
    const std::array<std::pair<Names, Duration>, 5> units{{{{"s", "sec", "secs", "second", "seconds"}, 1s},
                                                           {{"m", "min", "mins", "minute", "minutes"}, 1min},
                                                           {{"h", "hr", "hrs", "hour", "hours"}, 1h},
                                                           {{"d", "day", "days"}, 24h},
                                                           {{"w", "week", "weeks"}, 168h}}};
    for (const auto& [words, unit] : units)
        if (contains(words, word))
            return unit;
    return std::nullopt;
}

std::optional<Duration> duration_with_units(std::string_view text) {
    double seconds = 0;
    Duration previous = forever;
    while (!text.empty()) {
        const auto amount = parse_number<double>(take_while(text, "0123456789."));
        const auto unit = unit_named(take_while(text, "abcdefghijklmnopqrstuvwxyz"));
        if (!amount || !unit || *unit >= previous)
            return std::nullopt;
        seconds += *amount * static_cast<double>(unit->count());
        previous = *unit;
    }
    if (previous == forever)
        return std::nullopt;
    return Duration{std::llround(std::min(seconds, static_cast<double>(forever.count())))};
}

// "9:05:30" as {9, 5, 30}.
std::optional<std::vector<std::uint32_t>> colon_separated(std::string_view text) {
    std::vector<std::uint32_t> numbers;
    for (const auto& part : split(text, ':')) {
        const auto number = parse_number<std::uint32_t>(part);
        if (!number)
            return std::nullopt;
        numbers.push_back(*number);
    }
    if (numbers.size() > 3 || std::ssize(numbers) != std::count(text.begin(), text.end(), ':') + 1)
        return std::nullopt;
    return numbers;
}

std::optional<Duration> slurm_duration(std::string_view text) {
    const bool has_days = text.find('-') != std::string_view::npos;
    const auto days = has_days ? parse_number<std::uint32_t>(cut(text, '-').first) : 0;
    const auto numbers = colon_separated(has_days ? cut(text, '-').second : text);
    if (!days || !numbers)
        return std::nullopt;
    Duration total = 24h * *days;
    Duration unit = has_days || numbers->size() == 3 ? Duration{1h} : Duration{1min};
    for (const auto number : *numbers) {
        total += unit * number;
        unit /= 60;
    }
    return total;
}

std::optional<Duration> time_of_day(std::string_view text) {
    constexpr std::array<std::pair<std::string_view, Duration>, 5> named{
        {{"midnight", 0h}, {"elevenses", 11h}, {"noon", 12h}, {"fika", 15h}, {"teatime", 16h}}};
    for (const auto& [word, since_midnight] : named)
        if (text == word)
            return since_midnight;

    const bool afternoon = text.ends_with("pm");
    const bool twelve_hour = afternoon || text.ends_with("am");
    auto numbers = colon_separated(twelve_hour ? trim(text.substr(0, text.size() - 2)) : text);
    if (!numbers || (numbers->size() == 1 && !twelve_hour))
        return std::nullopt;
    numbers->resize(3);
    const auto [hour, minute, second] = std::tuple{(*numbers)[0], (*numbers)[1], (*numbers)[2]};
    if ((twelve_hour ? hour < 1 || hour > 12 : hour > 23) || minute > 59 || second > 59)
        return std::nullopt;
    return 1h * (twelve_hour ? hour % 12 + (afternoon ? 12 : 0) : hour) + 1min * minute + 1s * second;
}

std::optional<cctz::civil_day> day_named(std::string_view word, cctz::civil_day today) {
    if (word == "today")
        return today;
    if (word == "tomorrow")
        return today + 1;
    for (auto day = today + 1; day <= today + 7; ++day)
        for (const char* pattern : {"%A", "%a"})
            if (word == lower(cctz::format(pattern, Zone().at(day), {})))
                return day;
    Time midnight;
    // Four digits first: cctz would read 05-01-27 as a day in the year 5.
    if (word.find_first_not_of(digits) == 4 && cctz::parse("%Y-%m-%d", std::string(word), {}, &midnight))
        return cctz::civil_day(Zone().local(midnight));
    return std::nullopt;
}

std::optional<Time> time_with_offset(std::string text) {
    if (text.size() <= 10 || text.find_first_not_of(digits) != 4)
        return std::nullopt;
    if (text[10] == 't')
        text[10] = ' ';
    for (const std::string_view utc : {"utc", "z"})
        if (text.ends_with(utc))
            text.replace(text.size() - utc.size(), utc.size(), "Z");
    for (const char* pattern : {"%Y-%m-%d %H:%M:%E*S %Ez", "%Y-%m-%d %H:%M %Ez"})
        if (Time time; cctz::parse(pattern, text, {}, &time))
            return time;
    return std::nullopt;
}

std::optional<Time> time_from_now(std::string_view rest, Time now) {
    if (rest.empty())
        return now;
    const int sign = rest.starts_with('-') ? -1 : 1;
    if (sign > 0 && !rest.starts_with('+'))
        return std::nullopt;
    rest = trim(rest.substr(1));
    const auto seconds = parse_number<std::uint32_t>(rest);
    const auto span = seconds ? Duration{*seconds} : duration_with_units(rest);
    if (!span || *span > longest_duration)
        return std::nullopt;
    return now + sign * *span;
}

std::optional<Time> local_time(std::string_view text, const Zone& zone, Time now) {
    const cctz::civil_day today(zone.local(now));
    if (const auto clock = time_of_day(text)) {
        const auto first = cctz::civil_second(today) + clock->count();
        return zone.exactly_at(first >= zone.local(now) ? first : first + Duration{24h}.count());
    }
    const bool iso = text.size() > 10 && text[4] == '-' && text[10] == 't';
    const auto [first, rest] = iso ? std::pair{text.substr(0, 10), text.substr(11)} : cut(text, ' ');
    const auto day = day_named(first, today);
    if (day && rest.empty())
        return zone.at(*day);
    const auto clock = time_of_day(rest.starts_with("at ") ? rest.substr(3) : rest);
    if (!day || !clock)
        return std::nullopt;
    return zone.exactly_at(cctz::civil_second(*day) + clock->count());
}

// A time copied from gpuresv's own output, which ends in the zone's abbreviation.
std::optional<Time> time_as_shown(std::string_view text, const Zone& zone) {
    Time as_if_utc;
    const std::string local(text.substr(0, text.rfind(' ')));
    if (!cctz::parse("%Y-%m-%d %H:%M:%S", local, {}, &as_if_utc) &&
        !cctz::parse("%Y-%m-%d %H:%M", local, {}, &as_if_utc))
        return std::nullopt;
    const auto nearest = zone.at(Zone().local(as_if_utc));
    for (const Time time : {nearest, nearest + Duration{1h}})
        if (zone.local(time) == Zone().local(as_if_utc) && lower(zone.text(time)).ends_with(text.substr(local.size())))
            return time;
    return std::nullopt;
}

} // namespace

Duration parse_duration(std::string_view text) {
    const auto plain = normalised(text);
    auto span = slurm_duration(plain);
    if (!span)
        span = duration_with_units(plain);
    if (!span)
        throw malformed(quote(text) + " is not a duration. Write 45s, 1h30m, 7d, or as for --time: 90, 2:30:00, 1-12.");
    if (*span > longest_duration)
        throw malformed(quote(text) + " is longer than 100 years.");
    return *span;
}

Time parse_time(std::string_view text, const Zone& zone, Time now) {
    const auto plain = normalised(text);
    auto time = plain.starts_with("now") ? time_from_now(trim(std::string_view(plain).substr(3)), now)
                                         : local_time(plain, zone, now);
    if (!time)
        time = time_as_shown(plain, zone);
    if (!time)
        time = time_with_offset(plain);
    if (!time || std::chrono::abs(*time - now) > longest_duration)
        throw malformed(quote(text) + " is not a time. Write now+2hours, 'tomorrow 09:00', or the year first, as in " +
                        "'2027-01-05 09:00'.");
    return *time;
}

cctz::civil_day parse_day(std::string_view text, const Zone& zone, Time now) {
    return cctz::civil_day(zone.local(parse_time(text, zone, now)));
}

std::int64_t parse_memory(std::string_view text) {
    const auto plain = normalised(text);
    std::string_view rest = plain;
    const auto amount = parse_number<double>(take_while(rest, "0123456789."));
    const auto power = rest.empty() ? 1 : std::string_view("kmgt").find(rest.front());
    const auto tail = rest.substr(rest.empty() ? 0 : 1);
    if (!amount || *amount > 1e9 || power == std::string_view::npos || !(tail.empty() || tail == "b" || tail == "ib"))
        throw malformed(quote(text) + " is not an amount of memory. Write 4000 (megabytes) or 4G.");
    return std::llround(std::ceil(*amount * std::pow(1024, static_cast<double>(power) - 1)));
}

} // namespace gpuresv
