#include "common/base/time.h"

#include <array>
#include <ctime>

namespace gpuresv {

Time current_time() { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }

std::string utc_text(Time time) {
    const std::time_t seconds = to_unix(time);
    std::tm parts{};
    gmtime_r(&seconds, &parts);
    std::array<char, 32> text{};
    return {text.data(), std::strftime(text.data(), text.size(), "%FT%TZ", &parts)};
}

std::optional<Time> from_utc_text(const std::string& text) {
    std::tm parts{};
    const char* rest = strptime(text.c_str(), "%FT%TZ", &parts);
    return rest && *rest == '\0' ? std::optional(from_unix(timegm(&parts))) : std::nullopt;
}

std::string duration_text(Duration span) {
    constexpr std::array<std::pair<Duration, char>, 4> units{{{24h, 'd'}, {1h, 'h'}, {1min, 'm'}, {1s, 's'}}};
    std::string text;
    for (const auto& [unit, letter] : units) {
        if (span >= unit)
            text += std::to_string(span / unit) + letter;
        span %= unit;
    }
    return text.empty() ? "0s" : text;
}

std::string slurm_duration_text(Duration span) {
    return (span >= 24h ? std::to_string(span / 24h) + '-' : "") + utc_text(Time{span % 24h}).substr(11, 8);
}

} // namespace gpuresv
