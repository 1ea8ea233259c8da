// When the daemon makes its next pass.
#include "common/slurm/polling_policy.h"

#include "tests/unit/harness.h"

namespace gpuresv::test {
namespace {

class PacedLoop : public slurm::PollingPolicy {
public:
    static constexpr Time wake_at{24h};

    // Nothing has happened for a while, and each read takes so long.
    explicit PacedLoop(Span read_takes) : read_takes_(read_takes) {
        on_decision(wake_at, never);
        for (int count = 0; count < 20; ++count)
            next_pass();
    }

    void next_pass(Span timer = 1h) {
        now = std::max(now, next_pass_at());
        begin_pass(false, now, {});
        end_reading(now += read_takes_);
        begin_rest(now, wake_at - timer);
    }

    void submit(bool booked = false) { on_wake_ups({.owners = {Uid{1}}, .may_be_booked = booked}, now); }
    std::int64_t milliseconds_left() const { return (next_pass_at() - now) / 1ms; }

    Instant now{1h};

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
    loop.submit();
    EXPECT(loop.next_pass_at() <= loop.now);
    loop.next_pass();
    loop.submit();
    EXPECT_EQ(loop.milliseconds_left(), 8);
}

TEST(a_burst_that_starts_nothing_is_taken_in_ever_fewer_passes_until_a_job_starts) {
    PacedLoop loop(1ms);
    for (const int rest : {8, 16, 32, 64, 80, 80}) {
        loop.submit();
        EXPECT_EQ(loop.milliseconds_left(), rest);
        loop.next_pass();
    }
    loop.on_applied({.changed_jobs = true}, 1ms);
    loop.submit();
    EXPECT_EQ(loop.milliseconds_left(), 1);
}

TEST(polls_follow_a_change_closely_and_then_slow_down) {
    PacedLoop loop(1ms);
    loop.on_applied({.changed_jobs = true}, 1ms);
    for (const int rest : {25, 50, 100, 200, 400, 800, 1000}) {
        loop.next_pass();
        EXPECT_EQ(loop.milliseconds_left(), rest);
    }
}

TEST(a_decision_without_orders_stands_until_its_timer_its_lifetime_or_a_failure) {
    PacedLoop loop(1ms);
    loop.on_applied({.had_orders = true}, 3ms);
    EXPECT(!loop.is_decision_fresh({}));
    loop.on_applied({}, 3ms);
    loop.next_pass();
    EXPECT(loop.is_decision_fresh({}) && !loop.is_decision_fresh(PacedLoop::wake_at));
    loop.next_pass();
    EXPECT(!loop.is_decision_fresh({}));
    loop.on_applied({}, 3ms);
    loop.on_failure();
    EXPECT(!loop.is_decision_fresh({}));
}

PROPERTY(nothing_puts_off_a_timer_or_a_booked_job, 300) {
    PacedLoop loop(1ms * pick(0, 3000));
    for (int count = pick(1, 10); count > 0; --count) {
        const auto timer = 1ms * pick(0, 5000);
        loop.next_pass(timer);
        const bool booked = toss();
        if (booked)
            loop.submit(true);
        if (toss())
            loop.submit();
        if (toss())
            loop.on_node_notification(Uid{1}, loop.now);
        if (toss())
            loop.on_pass_requested();
        EXPECT(loop.next_pass_at() <= loop.now + (booked ? std::min(timer, 20ms) : timer));
    }
}

} // namespace
} // namespace gpuresv::test
