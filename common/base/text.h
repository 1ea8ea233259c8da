// Small string helpers.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

namespace gpuresv {

using Names = std::vector<std::string>;

inline std::string text_of(const char* text) { return text ? text : ""; }

// The whole of `text` as a number, or nothing.
template <class Number> std::optional<Number> parse_number(std::string_view text) {
    Number value{};
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    if (error != std::errc{} || end != text.end())
        return std::nullopt;
    return value;
}

template <class Range, class Value> bool contains(const Range& range, const Value& value) {
    return std::find(range.begin(), range.end(), value) != range.end();
}

// What stands before and after the first `separator`.
std::pair<std::string_view, std::string_view> cut(std::string_view text, char separator);

// Leaves out empty parts.
Names split(std::string_view text, char separator);
std::string join(const Names& parts, std::string_view separator = ", ");
std::string_view trim(std::string_view text);
std::string lower(std::string_view text);

// "1 GPU", "2 GPUs".
std::string counted(std::int64_t count, std::string_view noun);

// Replaces control characters, so that nobody's text can steer a terminal or forge a log line.
std::string printable(std::string_view text);

// Someone's input inside a message: quoted, printable and of bounded length.
std::string quote(std::string_view text);

// " Did you mean 'medium'?" if one of `known` is a slip away from `typed`, else "".
std::string suggestion(std::string_view typed, const Names& known);

// Joins up to `most`, as in "a, b and 3 more".
std::string first_few(Names names, std::size_t most);

} // namespace gpuresv
