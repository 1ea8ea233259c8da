// When the daemon makes its next pass.
#include "common/slurm/pace.h"

#include "tests/unit/harness.h"

namespace gpuresv::test {
namespace {

using slurm::Pace;
using Woken = Pace::Woken;

class PacedLoop : public Pace {
public:
    // Nothing has happened for a while, and each read takes so long.
    explicit PacedLoop(Span read_takes) : read_takes_(read_takes) {
        for (int count = 0; count < 20; ++count)
            next_pass();
    }

    void next_pass(Span timer = 1h) {
        now = std::max(now, due());
        begin_reading();
        note_reading(read_takes_);
        now += read_takes_;
        begin_rest(now, timer);
    }

    std::int64_t milliseconds_left() const { return (due() - now) / 1ms; }

    Clock::time_point now{1h};

private:
    Span read_takes_;
};

TEST(an_idle_loop_polls_each_second_or_keeps_slurmctld_busy_for_a_twentieth_of_the_time) {
    EXPECT_EQ(PacedLoop(1ms).milliseconds_left(), 1000);
    EXPECT_EQ(PacedLoop(400ms).milliseconds_left(), 8000);
    EXPECT_EQ(PacedLoop(1min).milliseconds_left(), 20'000);
}

TEST(a_job_after_a_quiet_spell_is_answered_at_once_and_is_no_burst) {
    PacedLoop loop(1ms);
    loop.now += 500ms;
    loop.wake(Woken::by_a_job, loop.now);
    EXPECT(loop.due() <= loop.now);
    loop.next_pass();
    loop.wake(Woken::by_a_job, loop.now);
    EXPECT_EQ(loop.milliseconds_left(), 8);
}

TEST(a_burst_that_starts_nothing_is_taken_in_ever_fewer_passes_until_a_job_starts) {
    PacedLoop loop(1ms);
    for (const int rest : {8, 16, 32, 64, 80, 80}) {
        loop.wake(Woken::by_a_job, loop.now);
        EXPECT_EQ(loop.milliseconds_left(), rest);
        loop.next_pass();
    }
    loop.note_orders(true);
    loop.wake(Woken::by_a_job, loop.now);
    EXPECT_EQ(loop.milliseconds_left(), 1);
}

TEST(polls_follow_a_change_closely_and_then_slow_down) {
    PacedLoop loop(1ms);
    loop.expect_change(25ms);
    for (const int rest : {25, 50, 100, 200, 400, 800, 1000}) {
        loop.next_pass();
        EXPECT_EQ(loop.milliseconds_left(), rest);
    }
}

PROPERTY(nothing_puts_off_a_timer_or_a_booked_job, 300) {
    PacedLoop loop(1ms * pick(0, 3000));
    for (int count = pick(1, 10); count > 0; --count) {
        const auto timer = 1ms * pick(0, 5000);
        loop.next_pass(timer);
        const bool booked = toss();
        if (booked)
            loop.wake(Woken::by_a_booked_job, loop.now);
        loop.wake(one_of<Woken>({Woken::no, Woken::by_a_job}), loop.now);
        if (toss())
            loop.hear_node(loop.now);
        if (toss())
            loop.hear_request();
        EXPECT(loop.due() <= loop.now + (booked ? std::min(timer, 20ms) : timer));
    }
}

} // namespace
} // namespace gpuresv::test
