// What keeps a job's work: the lead of its own signal, a lease after its booking, and a booking that waits for it.
#include "tests/unit/harness.h"
#include "tests/unit/site.h"

namespace gpuresv::test {
namespace {

const GresLists both_gpus{.per_node = "gres/gpu:large:2"};
constexpr Time noon = monday + 3h;

BookingRequest large(Time start, Duration length) {
    return {.gpu_class = "large", .gpus = 2, .start = start, .duration = length};
}

// alice's job runs in her booking, which ends at noon. bob's booking follows it.
class Handover : public Site {
public:
    explicit Handover(JobRequest request, Time start = monday) {
        book(alice, large(monday, 3h));
        book(bob, large(noon, 1h));
        request.booking = "1";
        request.gres = both_gpus;
        request.time_limit = 9h;
        now = start;
        Site::start(submit(alice, request));
        run_until(start);
    }

    // Wakes only when the daemon would.
    void run_until(Time end) {
        for (Time next = now; next <= end;) {
            const auto decisions = pass_at(next);
            for (const auto& order : decisions.orders)
                if (order.order.kind == Order::Kind::update)
                    deliver_grants({.orders = {order}});
            next = std::max(decisions.wake_at, now + 1s);
        }
        now = end;
    }

    void bob_comes_at(Time time) {
        run_until(time);
        submit(bob, {.booking = "2", .gres = both_gpus, .time_limit = 1h});
    }

    Grant grant() const { return seen.jobs.front().state->grant.value(); }

    // Returns the order with which the job is gated again.
    Order requeue() {
        auto& job = seen.jobs.front();
        job.phase = Job::Phase::pending;
        job.attempt = 1;
        job.submitted = now;
        job.started.reset();
        job.allocation.clear();
        for (const auto& order : pass_at(now).orders)
            if (order.job == job.id)
                return order.order;
        fail("it was not gated", __LINE__);
    }
};

TEST(a_jobs_own_signal_comes_its_lead_ahead_and_never_with_sigterm) {
    // The lead that it asks for, when the next job comes, and then the times of the signal and of SIGTERM.
    const std::vector<std::tuple<Duration, Duration, Duration, Duration>> rows{
        {90s, -1h, -90s, 0s},   {1h, -1h, -15min, 0s},   {90s, -70s, -70s, 0s},
        {90s, -20s, -20s, 40s}, {90s, 5min, 5min, 6min}, {10s, 5min, 5min, 5min + 10s}};
    for (const auto& [lead, comes, signal, sigterm] : rows) {
        trying(duration_text(lead) + ", coming at " + utc_text(noon + comes));
        Handover site({.signal = 10, .signal_lead = lead});
        site.bob_comes_at(noon + comes);
        site.run_until(noon + sigterm);
        EXPECT_EQ(site.grant().signal_at.value_or(never), noon + signal);
        EXPECT_EQ(site.grant().deadline.value_or(never), noon + sigterm + 60s);
    }
}

TEST(no_signal_comes_while_nobody_waits_unless_the_job_asked_to_end) {
    for (const bool no_overstay : {false, true}) {
        Handover site({.signal = 10, .signal_lead = 90s, .no_overstay = no_overstay});
        EXPECT_EQ(site.grant().signal_at.value_or(never), no_overstay ? noon - 90s : never);
        site.run_until(noon - 90s);
        EXPECT_EQ(site.grant().signal_due, no_overstay);
    }
}

TEST(a_job_that_starts_within_its_lead_has_half_of_its_time_before_the_signal) {
    const Handover site({.signal = 10, .signal_lead = 10min, .no_overstay = true}, noon - 4min);
    EXPECT_EQ(site.grant().signal_at.value_or(never), noon - 2min);
}

TEST(a_job_is_signalled_again_if_its_stop_comes_much_later) {
    Handover site({.signal = 10, .signal_lead = 90s});
    site.bob_comes_at(noon - 1h);
    site.run_until(noon - 80s);
    EXPECT(site.grant().signal_due);
    site.seen.jobs.pop_back();
    site.bob_comes_at(noon + 20min);
    site.run_until(noon + 20min);
    EXPECT_EQ(site.grant().signal_at.value_or(never), noon + 20min);
}

TEST(a_requeued_job_drops_its_booking_only_if_that_is_as_good_as_over) {
    const JobRequest signalled{.signal = 10, .signal_lead = 90s};
    const std::vector<std::tuple<JobRequest, Duration, bool>> rows{
        {{}, -1h, false}, {{}, -80s, false},       {{}, -5s, true},
        {{}, 1h, true},   {signalled, -80s, true}, {{.no_overstay = true}, -5s, false}};
    for (const auto& [request, requeued, drops] : rows) {
        trying(utc_text(noon + requeued));
        Handover site(request);
        site.run_until(noon + requeued);
        EXPECT_EQ(site.requeue().drop_booking, drops);
    }
}

TEST(a_requeued_job_waits_for_the_next_booking_of_its_name_and_takes_no_lease_after_a_cancel) {
    Site site;
    auto series = large(monday, 1h);
    series.name = "daily";
    site.book(alice, series);
    series.start = monday + 24h;
    site.book(alice, series);
    auto& job = site.submit(alice, {.booking = "daily", .gres = both_gpus, .time_limit = 9h});
    site.start(job);
    site.pass_at(monday);
    job.phase = Job::Phase::pending;
    job.attempt = 1;
    EXPECT(!site.pass_at(monday + 2h).orders.at(0).order.drop_booking);

    Handover cancelled({});
    cancelled.cancel(alice, ReservationId{1});
    cancelled.run_until(monday + 1min);
    EXPECT(!cancelled.requeue().drop_booking);
}

TEST(the_grace_after_a_guarantee_is_charged_however_that_ended) {
    for (const bool cancelled : {false, true}) {
        Handover site({.no_overstay = !cancelled});
        site.run_until(noon - 1h);
        if (cancelled)
            site.cancel(root, ReservationId{1});
        const Time stop = cancelled ? site.now : noon;
        site.run_until(stop + 36s);
        const double before = site.spent(alice);
        site.seen.jobs.front().phase = Job::Phase::finished;
        site.seen.jobs.front().ended = site.now;
        site.pass_at(site.now);
        EXPECT_EQ(to_su(site.spent(alice) - before), to_su(0.02));
    }
}

// When alice's booking of 8 hours is released for bob's job, if `defer` keeps the job that names it from starting.
Time released_at(const std::function<void(Job& named, Job& first)>& defer) {
    Site site;
    const auto booking = site.book(alice, large(monday, 8h));
    site.seen.jobs.push_back({.id = {1}, .record = 1, .user = alice.uid, .phase = Job::Phase::running});
    site.submit(alice, {.booking = "1", .gres = both_gpus});
    site.submit(bob, {.gres = both_gpus, .time_limit = 9h});
    site.seen.jobs[1].dependency = "afterok:1(unfulfilled)";
    defer(site.seen.jobs[1], site.seen.jobs[0]);
    for (Time next = monday; site.ledger.find(booking);)
        next = site.pass_at(next).wake_at;
    return site.now;
}

TEST(a_booking_is_kept_for_a_job_that_can_start_in_it_but_only_for_some_hours) {
    const auto pending = [](Job& job, bool held, Time not_before) {
        job.phase = Job::Phase::pending;
        job.held = held;
        job.not_before = not_before;
    };
    EXPECT_EQ(released_at([](Job&, Job&) {}), monday + 4h);
    EXPECT_EQ(released_at([&](Job&, Job& first) { pending(first, false, monday + 1h); }), monday + 4h);
    EXPECT_EQ(released_at([&](Job&, Job& first) { pending(first, true, monday); }), monday + 15min);
    EXPECT_EQ(released_at([&](Job&, Job& first) { pending(first, false, monday + 5h); }), monday + 15min);
    EXPECT_EQ(released_at([](Job& named, Job&) { named.dependency = "afterok:1(failed)"; }), monday + 15min);
    EXPECT_EQ(released_at([](Job& named, Job&) { named.not_before = monday + 9h; }), monday + 15min);
}

} // namespace
} // namespace gpuresv::test
