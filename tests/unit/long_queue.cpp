// Reading only some users' jobs: when that will do, and what must wait for the whole queue.
#include "common/slurm/polling_policy.h"
#include "tests/unit/harness.h"
#include "tests/unit/site.h"

namespace gpuresv::test {
namespace {

using slurm::PollingPolicy;
using Users = std::set<Uid>;

constexpr PollingPolicy::Instant read_at{1h};

// carol's are nearly all, and reading them took half a second.
class LongQueue : public PollingPolicy {
public:
    explicit LongQueue(std::size_t length = 10'000) {
        known.jobs.assign(length, Job{.user = carol.uid});
        known.jobs.front().user = alice.uid;
        begin_read(nullptr, read_at);
        on_whole_queue(read_at, 500ms);
        on_whole_queue(read_at, 500ms);
    }

    Read read(Duration later) { return begin_read(&known, read_at + later); }
    // Asks a copy, so that the question changes nothing.
    bool reads(const std::optional<Users>& users, Duration later) const {
        return PollingPolicy(*this).begin_read(&known, read_at + later).users == users;
    }

    Observation known;
};

TEST(a_user_is_watched_until_a_read_has_begun_after_the_news) {
    LongQueue queue;
    queue.on_wake_ups({.owners = {alice.uid}}, read_at + 1s);
    queue.on_order(alice.uid, read_at + 1s);
    queue.read(1s);
    EXPECT(queue.reads(Users{alice.uid}, 5s));
    queue.read(5s);
    EXPECT(queue.reads(Users{}, 6s));
}

TEST(after_a_lost_wake_up_all_is_read_until_its_job_must_be_there) {
    LongQueue queue;
    queue.on_wake_ups({.some_lost = true}, read_at + 1s);
    queue.read(1s);
    EXPECT(queue.reads(std::nullopt, 3s));
    queue.read(3s);
    EXPECT(queue.reads(Users{}, 4s));
}

TEST(all_is_read_for_a_caller_for_a_decision_and_now_and_then_afresh) {
    LongQueue queue;
    queue.on_decision(never, monday);
    for (const auto& [caller_waits, time] : {std::pair(true, monday - 1s), std::pair(false, monday)}) {
        queue.begin_pass(false, read_at, monday - 1s);
        EXPECT(queue.read(1s).users);
        queue.begin_pass(caller_waits, read_at, time);
        EXPECT(!queue.read(1s).users);
    }
    EXPECT(!queue.read(250s).force_all && queue.read(251s).force_all && !queue.read(252s).force_all);
}

TEST(a_booked_job_that_comes_during_a_read_is_fetched_before_the_decision) {
    LongQueue queue;
    for (const bool booked : {true, false}) {
        queue.read(1s);
        queue.on_wake_ups({.owners = {alice.uid}, .may_be_booked = booked}, read_at + 1s);
        EXPECT_EQ(queue.should_read_again(queue.known, read_at + 2s), booked);
    }
}

TEST(a_slurmctld_that_stalls_does_not_put_the_next_read_off) {
    LongQueue queue;
    queue.on_whole_queue(read_at, 60s);
    EXPECT(queue.reads(std::nullopt, 10s));
    queue.on_whole_queue(read_at, 60s);
    EXPECT(queue.reads(std::nullopt, 20s));
}

PROPERTY(some_users_jobs_are_replaced_and_the_others_stay, 200) {
    const Users users{Uid{1}, Uid{2}};
    std::vector<Job> known;
    std::vector<Job> fresh;
    std::vector<Job> expected;
    for (std::uint32_t number = 1; number <= 6; ++number) {
        Job job{.id = {number}, .user = Uid{static_cast<std::uint32_t>(pick(1, 4))}};
        const bool was_there = pick(0, 5) > 0;
        if (was_there)
            known.push_back(job);
        job.held = users.contains(job.user) && pick(0, 5) == 0;
        if (users.contains(job.user) ? pick(0, 5) > 0 : was_there)
            expected.push_back(job);
    }
    std::copy_if(expected.begin(), expected.end(), std::back_inserter(fresh),
                 [&](const Job& job) { return users.contains(job.user); });
    EXPECT(slurm::with_jobs_of(users, fresh, known) == (expected == known ? std::nullopt : std::optional(expected)));
}

TEST(only_a_job_that_has_started_or_ended_on_a_node_explains_its_new_count) {
    const auto cluster = small_cluster();
    const auto stray = [&](const std::vector<int>& cpus, const std::vector<Job>& jobs) {
        return slurm::stray_cpus(cpus, cluster, jobs);
    };
    const Job on_first{.allocation = {{.node = cluster.nodes[0].name, .cores = 2}}};
    const auto before = stray({2, 0, 0}, {on_first});
    EXPECT(!slurm::misses_a_job(before, before));
    EXPECT(!slurm::misses_a_job(before, stray({0, 0, 0}, {})));
    EXPECT(!slurm::misses_a_job(before, stray({4, 0, 0}, {on_first, on_first})));
    EXPECT(slurm::misses_a_job(before, stray({3, 0, 0}, {on_first})));
    EXPECT(slurm::misses_a_job(before, stray({0, 1, 0}, {})));
    // Another job has taken the cores at once.
    EXPECT(slurm::misses_a_job(before, stray({2, 0, 0}, {})));
    // Slurm counted it before it showed it.
    EXPECT(!slurm::misses_a_job(stray({2, 0, 0}, {}), before));
}

TEST(the_whole_queue_is_read_where_that_is_about_as_quick) {
    LongQueue of_one_user;
    LongQueue of_many_users;
    LongQueue short_one(400);
    of_one_user.on_order(carol.uid, read_at);
    for (std::uint32_t user = 100; user < 120; ++user)
        of_many_users.on_order(Uid{user}, read_at);
    for (const auto* queue : {&of_one_user, &of_many_users, &short_one})
        EXPECT(queue->reads(std::nullopt, 1s));
}

TEST(no_stream_of_news_keeps_the_rest_of_the_queue_unread) {
    LongQueue queue;
    EXPECT(queue.reads(Users{}, 9s) && queue.reads(std::nullopt, 10s));
    queue.on_order(alice.uid, read_at + 1h);
    EXPECT(queue.reads(Users{alice.uid}, 19s) && queue.reads(std::nullopt, 20s));
    queue.on_whole_queue(read_at + 20s, std::nullopt);
    EXPECT(queue.reads(Users{alice.uid}, 39s) && queue.reads(std::nullopt, 40s));
}

// Runs a pass on a part of the queue, which must do nothing but ask for the rest, and then one on all of it.
void expect_only_on_whole_queue(Site& site, Time time, const std::function<bool()>& is_done) {
    for (const bool in_part : {true, false}) {
        site.seen_in_part = in_part;
        const auto decisions = site.pass_at(time);
        site.deliver_grants(decisions);
        EXPECT_EQ(is_done(), !in_part);
        EXPECT_EQ(decisions.whole_queue_at == time, in_part);
        EXPECT(!in_part || decisions.wake_at == time);
    }
}

JobRequest large_job(Duration runtime) { return {.gres = {.per_node = "gres/gpu:large:2"}, .time_min = runtime}; }

TEST(nobody_is_signalled_or_stopped_for_a_job_that_may_have_been_cancelled) {
    Site site;
    auto overstaying = large_job(10min);
    overstaying.signal = 10;
    overstaying.signal_lead = 5min;
    site.start(site.submit(alice, overstaying));
    site.deliver_grants(site.pass_at(monday + 1h));
    site.submit(bob, large_job(10min));
    site.seen_in_part = true;
    const auto warned = site.pass_at(monday + 1h);
    site.deliver_grants(warned);
    const auto& run = site.ledger.runs().begin()->second;
    EXPECT(run.warning());
    EXPECT_EQ(warned.whole_queue_at, monday + 1h + 10min);
    expect_only_on_whole_queue(site, monday + 1h + 10min, [&] { return run.cause().has_value(); });
    expect_only_on_whole_queue(site, monday + 1h + 15min, [&] { return run.deadline().has_value(); });
}

TEST(no_booking_is_released_for_a_job_that_may_have_been_cancelled) {
    Site site;
    auto unused = medium(2, monday, 4h);
    unused.gpu_class = "large";
    const auto booking = site.book(alice, unused);
    site.submit(bob, large_job(10min));
    site.pass_at(monday);
    expect_only_on_whole_queue(site, monday + 15min, [&] { return !site.ledger.find(booking); });
}

} // namespace
} // namespace gpuresv::test
