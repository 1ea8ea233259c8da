#include "common/base/clock_watch.h"

#include <ctime>
#include <fmt/core.h>

namespace gpuresv {
namespace {

// Above leap seconds, and the rounding of two clocks that are read one after the other.
constexpr Duration least_step = 5s;

bool agree(Time one, Time other) { return std::chrono::abs(one - other) < least_step; }

} // namespace

Duration time_since_boot() {
    timespec time{};
    clock_gettime(CLOCK_BOOTTIME, &time);
    return Duration{time.tv_sec};
}

std::string ClockWatch::doubt(Time now, Duration since_boot) {
    const Time booted = now - since_boot;
    if (!booted_ && now + least_step <= reached_)
        return fmt::format("The controller's clock is behind the ledger, which has reached {}.", utc_text(reached_));
    if (booted_ && !agree(booted, *booted_)) {
        if (!doubted_ || !agree(booted, *doubted_)) {
            doubted_ = booted;
            stepped_at_ = since_boot;
        }
        const auto step = std::chrono::abs(*doubted_ - *booted_);
        if (since_boot < stepped_at_ + step)
            return fmt::format("The controller's clock has jumped {} by {}, and is not trusted before it shows {}.",
                               *doubted_ > *booted_ ? "forward" : "back", duration_text(step),
                               utc_text(*doubted_ + stepped_at_ + step));
    }
    booted_ = booted;
    doubted_.reset();
    return "";
}

void ClockWatch::trust() { *this = ClockWatch(Time{}); }

} // namespace gpuresv
