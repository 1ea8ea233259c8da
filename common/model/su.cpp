#include "common/model/su.h"

#include <cmath>
#include <fmt/core.h>

namespace gpuresv {

Su to_su(double amount) { return Su{std::llround(amount * parts_per_su)}; }

double to_number(Su amount) { return std::round(static_cast<double>(parts(amount)) * 1e6 / parts_per_su) / 1e6; }

std::string su_text(Su amount) {
    const double number = to_number(amount);
    auto text = fmt::format("{:.{}f}", number, std::abs(number) < 0.1 ? 4 : 2);
    text.erase(text.find_last_not_of('0') + 1);
    if (text.ends_with('.'))
        text.pop_back();
    return text + " SU";
}

} // namespace gpuresv
