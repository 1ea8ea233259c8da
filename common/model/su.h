// Service units, counted so finely that a thousandth of an SU an hour costs a whole number each second.
#pragma once

#include <compare>
#include <cstdint>
#include <string>

namespace gpuresv {

enum class Su : std::int64_t { zero = 0 };

// A rate or multiplier, in thousandths.
using Milli = std::int64_t;
inline constexpr Milli milli_one = 1000;
inline constexpr std::int64_t parts_per_su = 3600 * milli_one;

constexpr std::int64_t parts(Su amount) { return static_cast<std::int64_t>(amount); }
constexpr Su operator+(Su left, Su right) { return Su{parts(left) + parts(right)}; }
constexpr Su operator-(Su left, Su right) { return Su{parts(left) - parts(right)}; }
constexpr Su operator-(Su amount) { return Su{-parts(amount)}; }
constexpr Su& operator+=(Su& left, Su right) { return left = left + right; }

// amount × numerator / denominator, rounded towards zero.
constexpr Su scaled(Su amount, std::int64_t numerator, std::int64_t denominator) {
    __extension__ using Wide = __int128;
    return Su{static_cast<std::int64_t>(Wide{parts(amount)} * numerator / denominator)};
}

Su to_su(double amount);
double to_number(Su amount);

// "2 SU", "0.25 SU".
std::string su_text(Su amount);

} // namespace gpuresv
