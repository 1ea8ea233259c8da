#include "gpuresvd/api/app_fields.h"

#include "common/api/protocol.h"

#include <fmt/core.h>

namespace gpuresv {
namespace {

constexpr int most_gpus = 1'000'000;
constexpr std::size_t longest_free_text = 1000;

} // namespace

void AppFields::refuse(const char* key, const std::string& expected) const {
    throw malformed(has(key) ? fmt::format("{}: {} is not {}.", printable(key), quote(scalar(key)), expected)
                             : fmt::format("{} is required.", key));
}

std::string AppFields::scalar(const char* key) const { return argument_text(values_[key]); }

bool AppFields::flag(const char* key) const {
    // Python writes True, and its web frameworks read that and 1.
    const auto word = lower(scalar(key));
    if (has(key) && !contains(Names{"true", "false", "1", "0"}, word))
        refuse(key, "true or false");
    return word == "true" || word == "1";
}

std::int64_t AppFields::number(const char* key, std::int64_t least, std::int64_t most) const {
    const auto number = parse_number<std::int64_t>(scalar(key));
    if (!number || *number < least || *number > most)
        refuse(key, fmt::format("a whole number from {} to {}", least, most));
    return *number;
}

int AppFields::gpus(const char* key) const { return static_cast<int>(number(key, 1, most_gpus)); }

std::string AppFields::text(const char* key, std::size_t longest) const {
    if (!values_[key].is_text() || scalar(key).empty() || scalar(key).size() > longest)
        refuse(key, fmt::format("a text of 1 to {} bytes", longest));
    return scalar(key);
}

std::string AppFields::optional_text(const char* key, std::size_t longest) const {
    return has(key) && !scalar(key).empty() ? text(key, longest) : "";
}

std::string AppFields::free_text(const char* key) const {
    auto text = has(key) ? scalar(key) : "";
    // Not within a character, whose later bytes begin with the bits 10.
    auto end = std::min(text.size(), longest_free_text);
    while (end < text.size() && (static_cast<unsigned char>(text[end]) & 0xc0) == 0x80)
        --end;
    return printable(text.erase(end));
}

std::string AppFields::choice(const char* key, const Names& choices) const {
    if (!contains(choices, scalar(key)))
        refuse(key, "one of " + join(choices));
    return scalar(key);
}

Time AppFields::time(const char* key) const {
    for (const auto* format : {"%Y-%m-%dT%H:%M:%E*S%Ez", "%Y-%m-%dT%H:%M:%E*S"})
        if (Time time; cctz::parse(format, scalar(key), cctz::utc_time_zone(), &time) && time >= Time{} && time < never)
            return time;
    refuse(key, "a time such as 2027-01-05T09:00:00Z");
}

cctz::civil_day AppFields::day(const char* key) const {
    Time time;
    if (!cctz::parse("%E4Y-%m-%d", scalar(key), cctz::utc_time_zone(), &time))
        refuse(key, "a date such as 2027-01-05");
    return cctz::civil_day(Zone().local(time));
}

std::vector<AppFields> AppFields::list(const char* key) const {
    if (!values_[key].is_array())
        refuse(key, "an array");
    std::vector<AppFields> items;
    for (const auto& item : values_[key].items())
        items.emplace_back(item);
    return items;
}

AppFields AppFields::object(const char* key) const {
    if (!values_[key].is_object())
        refuse(key, "an object");
    return AppFields(values_[key]);
}

} // namespace gpuresv
