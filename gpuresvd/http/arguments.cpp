#include "gpuresvd/http/arguments.h"

#include "common/api/protocol.h"
#include "common/base/typed_input.h"

#include <cmath>

namespace gpuresv {
namespace {

constexpr int largest_argument = 40'000;

std::string option_name(std::string key) {
    std::replace(key.begin(), key.end(), '_', '-');
    return "--" + key;
}

// Returns what `parse` makes of an argument, or an empty value if it is absent. A refusal gets the option's name.
auto parsed(const Json& values, const char* key, const auto& parse) -> decltype(parse(values)) {
    try {
        return values[key].is_null() ? decltype(parse(values)){} : parse(values[key]);
    } catch (const Refusal& refusal) {
        throw malformed(option_name(key) + ": " + refusal.what());
    }
}

} // namespace

Arguments::Arguments(Json values, const Names& known) : values_(std::move(values)) {
    for (const auto& key : values_.keys())
        if (!contains(known, key))
            throw malformed("There is no argument " + quote(key) + '.' + suggestion(key, known));
}

void Arguments::require(const char* key) const {
    if (!has(key))
        throw malformed(option_name(key) + " is required.");
}

std::string Arguments::text(const char* key) const {
    return parsed(values_, key, [](const Json& value) { return value.text(); });
}

Names Arguments::texts(const char* key) const {
    return parsed(values_, key, [](const Json& value) {
        Names texts;
        for (const auto& item : value.is_array() ? value.items() : std::vector{value})
            for (const auto& part : split(item.text(), ','))
                texts.emplace_back(trim(part));
        return texts;
    });
}

bool Arguments::flag(const char* key) const {
    return parsed(values_, key, [](const Json& value) {
        const bool flag = argument_text(value) == "true";
        if (!flag && argument_text(value) != "false")
            throw malformed(quote(argument_text(value)) + " is not true or false.");
        return flag;
    });
}

std::optional<std::int64_t> Arguments::number(const char* key) const {
    return parsed(values_, key, [](const Json& value) {
        const auto number = parse_number<std::int64_t>(trim(argument_text(value)));
        if (!number)
            throw malformed(quote(argument_text(value)) + " is not a whole number.");
        return number;
    });
}

int Arguments::count(const char* key) const {
    const auto count = number(key);
    if (count && (*count < 1 || *count > largest_argument))
        throw malformed(option_name(key) + ": " + std::to_string(*count) + " is not between 1 and " +
                        std::to_string(largest_argument) + '.');
    return static_cast<int>(count.value_or(0));
}

std::optional<double> Arguments::amount(const char* key) const {
    return parsed(values_, key, [](const Json& value) {
        const auto amount = parse_number<double>(trim(argument_text(value)));
        if (!amount || !std::isfinite(*amount) || *amount < 0)
            throw malformed(quote(argument_text(value)) + " is not a number of SU, such as 0, 6 or 2.5.");
        return amount;
    });
}

Duration Arguments::duration(const char* key) const {
    return parsed(values_, key, [](const Json& value) {
        const auto duration = parse_duration(value.text());
        if (duration <= 0s)
            throw malformed(quote(value.text()) + " is no time at all.");
        return duration;
    });
}

std::int64_t Arguments::memory(const char* key) const {
    return parsed(values_, key, [](const Json& value) {
        const auto memory = parse_memory(argument_text(value));
        if (memory == 0)
            throw malformed("Name an amount; leave the option out for the GPUs' share.");
        return memory;
    });
}

std::optional<Time> Arguments::time(const char* key, const Zone& zone, Time now) const {
    return parsed(values_, key, [&](const Json& value) { return std::optional(parse_time(value.text(), zone, now)); });
}

bool Arguments::moves_with_clock(const char* key) const {
    const auto typed = lower(trim(text(key)));
    return typed == "asap" || typed.starts_with("now");
}

std::vector<cctz::civil_day> Arguments::days(const char* key, const Zone& zone, Time now) const {
    const auto all = texts(key);
    return parsed(values_, key, [&](const Json&) {
        std::vector<cctz::civil_day> days;
        for (const auto& day : all)
            days.push_back(parse_day(day, zone, now));
        return days;
    });
}

void require_in_order(Interval span, const Zone& zone) {
    if (span.empty())
        throw malformed("The end, " + zone.text(span.end) + ", does not lie after the start, " + zone.text(span.start) +
                        '.');
}

} // namespace gpuresv
