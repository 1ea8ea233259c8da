// Declares tests and properties. A failed expectation throws, so the same macros serve Check and RapidCheck.
#pragma once

#include "common/base/refusal.h"
#include "common/base/text.h"

#include <functional>

// Each file is a test case of Check's: CK_RUN_CASE=charges runs charges.cpp alone.
#define TEST(name)                                                                                                     \
    void name();                                                                                                       \
    const bool name##_is_listed = ::gpuresv::test::list_test(#name, name, __FILE__, __LINE__);                         \
    void name()

// A test that is run `times` times, and draws its input with `pick`.
#define PROPERTY(name, times)                                                                                          \
    void name##_once();                                                                                                \
    TEST(name) { ::gpuresv::test::check_property(times, name##_once); }                                                \
    void name##_once()

#define EXPECT(...) ::gpuresv::test::expect(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__, __LINE__)
#define EXPECT_EQ(actual, ...) ::gpuresv::test::expect_equal(actual, __VA_ARGS__, #actual, __LINE__)
// The text has all of the given parts.
#define EXPECT_HAS(text, ...) ::gpuresv::test::expect_parts(text, {__VA_ARGS__}, __LINE__)
// The Refusal that an expression must throw, or the text of any exception.
#define REFUSAL(...) ::gpuresv::test::thrown_by<::gpuresv::Refusal>([&] { __VA_ARGS__; }, __LINE__)
#define ERROR_OF(...) std::string(::gpuresv::test::thrown_by<std::runtime_error>([&] { __VA_ARGS__; }, __LINE__).what())

namespace gpuresv::test {

bool list_test(const char* name, void (*body)(), const char* file, int line) noexcept;
void check_property(int times, void (*body)());

// For work of a few milliseconds that a careless algorithm would make minutes. Processor time counts, so that a busy
// machine does not matter.
void expect_no_stall(const std::function<void()>& work, int line = __builtin_LINE());

// From `least` to `most`. A failing input shrinks towards `least`.
int pick(int least, int most);
inline bool toss() { return pick(0, 1) == 1; }
template <class Value> Value one_of(const std::vector<Value>& values) {
    return values[static_cast<std::size_t>(pick(0, static_cast<int>(values.size()) - 1))];
}
// Up to `most` of `pieces`, joined.
std::string text_from(const Names& pieces, int most);

// Names the row of a table, for the message of a later failure.
void trying(const std::string& row);

[[noreturn]] void fail(const std::string& message, int line);
void expect(bool holds, const char* expression, int line);
void expect_parts(const std::string& text, const Names& parts, int line);

template <class Value> std::string shown(const Value& value) {
    if constexpr (std::is_convertible_v<Value, std::string_view>)
        return '"' + std::string(value) + '"';
    else if constexpr (std::is_same_v<Value, Time>)
        return utc_text(value);
    else if constexpr (std::is_convertible_v<Value, Duration>)
        return duration_text(value);
    else if constexpr (std::is_enum_v<Value>)
        return std::to_string(static_cast<std::int64_t>(value));
    else if constexpr (std::is_arithmetic_v<Value>)
        return std::to_string(value);
    else
        return "another value";
}

template <class Actual, class Expected>
void expect_equal(const Actual& actual, const Expected& expected, const char* expression, int line) {
    if (!(actual == expected))
        fail(std::string(expression) + " is " + shown(actual) + ", not " + shown(expected), line);
}

template <class Error> Error thrown_by(const std::function<void()>& action, int line) {
    try {
        action();
    } catch (const Error& error) {
        return error;
    }
    fail("it was not refused", line);
}

} // namespace gpuresv::test
