// What becomes of bookings whose nodes are out of service or powered down.
#include "tests/unit/harness.h"
#include "tests/unit/site.h"

namespace gpuresv::test {
namespace {

PROPERTY(a_booking_is_degraded_once_it_is_nearer_than_a_day_and_the_age_of_the_outage, 100) {
    Site site;
    const Time opens = monday + pick(1, 200) * 1h;
    auto request = medium(8, opens, 1h);
    request.nodes = 2;
    const auto booking = site.book(alice, request);
    site.seen.cluster.nodes.front().up = false;
    site.seen.cluster.nodes.front().out_since = monday;
    const Time now = monday + (opens - monday) * pick(0, 99) / 100;

    const auto decisions = site.pass_at(now);
    const bool is_near = opens - now < 24h + (now - monday);
    EXPECT_EQ(site.get(booking).degraded(now), is_near);
    EXPECT_EQ(site.memory.bookings_at_risk.empty(), is_near);
    // No pass may be missed, or the owner would be told late.
    if (!is_near)
        EXPECT(decisions.wake_at <= monday + (opens - monday - 24h) / 2 + 1s);
}

TEST(a_node_is_woken_a_minute_before_its_boot_would_just_fit) {
    Site site;
    site.seen.cluster.boot_time = 10min;
    site.seen.asleep = {"g1", "g2", "h1"};
    const auto booking = site.book(alice, medium(4, monday + 20min, 1h));
    const auto early = site.pass_at(monday);
    EXPECT(early.nodes_to_wake.empty());
    EXPECT_EQ(early.wake_at, monday + 9min);
    EXPECT_EQ(join(site.pass_at(monday + 9min).nodes_to_wake), site.get(booking).placement.front().node);
    EXPECT(site.pass_at(monday + 21min).nodes_to_wake.empty());
}

TEST(a_lease_keeps_its_length_after_a_boot_though_another_start_is_planned_behind_it) {
    Site site;
    const JobRequest request{.gres = {.per_node = "gres/gpu:large:2"}, .time_limit = 10min};
    site.submit(alice, request);
    site.submit(bob, request);
    site.deliver_grants(site.pass_at(monday));
    auto& job = site.seen.jobs.front();
    job.phase = Job::Phase::running;
    job.booting = true;
    job.started = monday;
    job.ended = monday + 10min;
    site.pass_at(monday + 1min);
    EXPECT(!site.ledger.runs().begin()->second.running());

    job.booting = false;
    job.started = monday + 3min;
    job.ended = monday + 13min;
    site.pass_at(monday + 3min);
    EXPECT_EQ(site.ledger.runs().begin()->second.guarantee, monday + 13min);
}

} // namespace
} // namespace gpuresv::test
