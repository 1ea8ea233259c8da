#include "common/slurm/pace.h"

#include <algorithm>

namespace gpuresv::slurm {
namespace {

using namespace std::chrono_literals;

constexpr Pace::Span slowest_poll = 1s;
constexpr Pace::Span poll_after_news = 2ms;
constexpr Pace::Span poll_after_failure = 100ms;
// When the last pass started nothing, a wake-up waits for so many times as long as its reading took. A burst of
// submissions into a full cluster is thus taken in few passes.
constexpr int reads_before_wake_up = 8;
constexpr Pace::Span longest_rest_before_wake_up = 500ms;
// While a burst goes on and starts nothing, that rest also doubles up to this.
constexpr Pace::Span longest_rest_in_a_burst = 80ms;

} // namespace

Pace::Span Pace::rest_before_wake_up() const {
    return changed_jobs_
               ? reading_took_
               : std::max(std::min(reading_took_ * reads_before_wake_up, longest_rest_before_wake_up), burst_rest_);
}

void Pace::begin_reading() {
    const auto rest = rest_before_wake_up();
    const bool in_a_burst = woken_ == Woken::by_a_job && !changed_jobs_ && woken_at_ < resting_since_ + rest;
    burst_rest_ = in_a_burst ? std::min(rest * 2, longest_rest_in_a_burst) : Span{};
    woken_ = Woken::no;
}

void Pace::note_reading(Span took) { reading_took_ = std::min(took, slowest_counted_read); }

void Pace::note_failure() { poll_interval_ = std::max(poll_interval_, poll_after_failure); }

void Pace::begin_rest(Clock::time_point now, Span timer) {
    const bool expecting = poll_interval_ < slowest_poll;
    resting_since_ = now;
    poll_at_ = now + std::min(timer, std::max(poll_interval_, reading_took_ * (expecting ? 1 : rest_without_news)));
    poll_interval_ = std::clamp(poll_interval_ * 2, poll_after_news, slowest_poll);
}

void Pace::wake(Woken cause, Clock::time_point now) {
    if (woken_ == Woken::no)
        woken_at_ = now;
    woken_ = std::max(woken_, cause);
}

void Pace::hear_request() { poll_at_ = std::min(poll_at_, resting_since_ + reading_took_); }

void Pace::hear_node(Clock::time_point now) {
    poll_interval_ = poll_after_news;
    poll_at_ = std::min(poll_at_, std::max(now + poll_after_news, resting_since_ + reading_took_));
}

Pace::Clock::time_point Pace::due() const {
    if (woken_ == Woken::no)
        return poll_at_;
    const auto rest =
        woken_ == Woken::by_a_job ? rest_before_wake_up() : std::min(reading_took_, longest_rest_before_booked_job);
    return std::min(poll_at_, resting_since_ + rest);
}

} // namespace gpuresv::slurm
