// What a job that cannot start is told, and when it is looked at again.
#include "common/store/history.h"
#include "tests/unit/harness.h"
#include "tests/unit/site.h"

namespace gpuresv::test {
namespace {

JobRequest job_for(int gpus, Duration limit) {
    return {.gres = {.per_node = "gres/gpu:medium:" + std::to_string(gpus)}, .time_limit = limit};
}

Reason reason_of(const Site& site, const JobId& job) {
    const auto* reason = site.memory.reasons.of(job);
    if (!reason)
        throw std::runtime_error("job " + job.text() + " has no reason");
    return *reason;
}

// alice has 2 of her 10 SU left, and a job for one GPU.
class SiteShortOfBudget : public Site {
public:
    explicit SiteShortOfBudget(Duration limit) : Site(lab_with("member_budget = 10")) {
        book(alice, medium(1, monday + 24h, 8h));
        submit(alice, job_for(1, limit));
    }

    Order order_at(Time time) {
        decisions = pass_at(time);
        EXPECT_EQ(decisions.orders.size(), 1U);
        return decisions.orders.front().order;
    }

    Decisions decisions;
};

TEST(a_hold_after_a_failed_launch_keeps_slurms_words) {
    for (const auto* words : {"launch failed requeued held", "user env retrieval failed requeued held",
                              "launch failure limit exceeded requeued held"}) {
        trying(words);
        Site site;
        auto& job = site.submit(alice, job_for(1, 1h));
        auto state = *job.state;
        state.hold = Hold::owner;
        job.state = std::make_shared<JobState>(state);
        job.reason = words;
        EXPECT(site.pass_at(monday).orders.empty());
    }
}

TEST(a_lease_beyond_the_budget_waits_for_the_renewal_and_then_starts) {
    SiteShortOfBudget site(3h);
    const Time renewal = monday + 159h;
    EXPECT_EQ(site.order_at(monday + 40h).reason,
              "OnDemandLeaseDenied: its owner's budget does not cover it, clears at 2027-01-11 00:00 UTC");
    const auto reason = reason_of(site, {1});
    EXPECT_HAS(reason.detail, "costs 3 SU", "2 SU left of 10 SU", "renews at 2027-01-11 00:00 UTC");
    EXPECT(reason.waiting_helps && reason.estimated_start == renewal);
    EXPECT(site.decisions.wake_at <= renewal);

    EXPECT_EQ(site.order_at(renewal - 1s).kind, Order::Kind::explain);
    EXPECT_EQ(site.decisions.wake_at, renewal);
    const auto order = site.order_at(renewal);
    EXPECT_EQ(order.kind, Order::Kind::release);
    EXPECT_EQ(order.grant.value().guarantee, renewal + 3h);
    // Waiting is free, and a lease is billed only once its job runs.
    EXPECT_EQ(site.spent(alice), 8);
}

TEST(a_lease_beyond_any_budget_says_that_waiting_will_not_help) {
    SiteShortOfBudget site(11h);
    for (const Time now : {monday + 40h, monday + 200h}) {
        EXPECT_EQ(site.order_at(now).reason,
                  "OnDemandLeaseDenied: its owner's budget does not cover it, waiting will not help");
        const auto reason = reason_of(site, {1});
        EXPECT(!reason.waiting_helps);
        EXPECT_HAS(reason.detail, "costs 11 SU", "Waiting will not help");
    }
}

Reason reason_of(Site& site, const JobRequest& request) {
    const auto id = site.submit(alice, request).id;
    site.pass_at(site.now);
    return reason_of(site, id);
}

TEST(with_leases_off_a_job_waits_for_room_in_a_full_booking) {
    for (const std::string rules : {"", "guaranteed_gpus = { medium = 1 }"}) {
        trying(rules);
        Site site("leases = false\n" + lab_with(rules));
        if (rules.empty())
            site.book(alice, medium(1, monday, 4h));
        site.start(site.submit(alice, job_for(1, 1h)));
        const auto reason = reason_of(site, job_for(1, 1h));
        EXPECT_HAS(reason.column(), "ReservationFull: ", "held by job 1");
        EXPECT(reason.waiting_helps && (reason.summary + reason.detail).find("lease") == std::string::npos);
    }
}

TEST(with_leases_off_a_job_that_is_too_large_for_its_booking_is_promised_no_lease) {
    Site site("leases = false");
    site.book(alice, medium(1, monday, 4h));
    const auto reason = reason_of(site, job_for(2, 1h));
    EXPECT_HAS(reason.line(), "ReservationTooSmall: ", "Ask for less, or book more");
    EXPECT(!reason.waiting_helps);
}

TEST(with_leases_off_waiting_helps_once_a_booking_is_to_come) {
    Site site("leases = false");
    EXPECT(!reason_of(site, job_for(1, 1h)).waiting_helps);
    site.book(alice, medium(1, monday + 24h, 4h));
    const auto reason = reason_of(site, job_for(1, 1h));
    EXPECT(reason.code == Code::NoReservation && reason.waiting_helps);
}

TEST(each_of_slurms_limits_is_told_once_however_often_the_job_is_retried) {
    Site site;
    const auto id = site.submit(alice, job_for(1, 1h)).id;
    for (const auto* limit : {"Licenses", "Licenses", "AssocGrpGRES", "Licenses"}) {
        EXPECT_EQ(site.pass_at(site.now + 5min).orders.at(0).order.kind, Order::Kind::release);
        site.memory.start_failures.refusals[id] = limit;
        site.pass_at(site.now + 1s);
    }
    const auto events = History(site.store.database()).events({.everyone = true}, {.limit = 9});
    EXPECT_EQ(events.size(), 2U);
    EXPECT_HAS(events[0].message, "(Licenses)");
    EXPECT_HAS(events[1].message, "(AssocGrpGRES)");
}

} // namespace
} // namespace gpuresv::test
