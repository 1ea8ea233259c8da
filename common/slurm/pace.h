// Says when the next pass is due: soon after news, yet seldom enough that slurmctld does not notice the reading.
#pragma once

#include <chrono>

namespace gpuresv::slurm {

class Pace {
public:
    using Clock = std::chrono::steady_clock;
    using Span = Clock::duration;

    enum class Woken { no, by_a_job, by_a_booked_job };

    // Without news, slurmctld is left alone for so many times as long as it was kept busy.
    static constexpr int rest_without_news = 20;
    // A slurmctld that stalls must not put the next read off.
    static constexpr Span slowest_counted_read = std::chrono::seconds(1);
    static constexpr Span longest_rest_before_booked_job = std::chrono::milliseconds(20);

    // What a pass has done. Wake-ups that come after it has begun to read bring another.
    void begin_reading();
    void note_reading(Span took);
    void note_orders(bool changed_jobs) { changed_jobs_ = changed_jobs; }
    // Polls begin after so long, and slow down from there.
    void expect_change(Span after) { poll_interval_ = after; }
    void note_failure();
    // `timer` is the time until a decision is due by the clock.
    void begin_rest(Clock::time_point now, Span timer);

    // What happens meanwhile.
    void wake(Woken cause, Clock::time_point now);
    void hear_request();
    void hear_node(Clock::time_point now);

    Woken woken() const { return woken_; }
    Clock::time_point due() const;

private:
    Span rest_before_wake_up() const;

    Woken woken_ = Woken::no;
    Clock::time_point woken_at_;
    Clock::time_point resting_since_;
    Clock::time_point poll_at_;
    Span reading_took_{};
    Span burst_rest_{};
    Span poll_interval_{};
    bool changed_jobs_ = false;
};

} // namespace gpuresv::slurm
