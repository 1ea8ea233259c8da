// Running jobs when Slurm or the ledger forgets them, or a window is laid over them.
#include "tests/unit/harness.h"
#include "tests/unit/site.h"

namespace gpuresv::test {
namespace {

const GresLists any_gpu{.per_node = "gres/gpu:1"};

// alice's job, an hour into its lease of two.
class SiteWithLease : public Site {
public:
    SiteWithLease() {
        start(submit(alice, {.gres = any_gpu, .time_limit = 2h}));
        pass_at(monday + 1h, monday);
    }

    Job& job() { return seen.jobs.front(); }

    // As Slurm shows a job that waits.
    void go_back(int attempt) {
        job().phase = Job::Phase::pending;
        job().attempt = attempt;
        job().started.reset();
        job().ended = {};
        job().allocation.clear();
    }
};

TEST(a_lease_keeps_its_length_however_little_its_job_is_late) {
    for (const Duration delay : {0s, 1s, 2s}) {
        Site site;
        site.start(site.submit(alice, {.gres = any_gpu, .time_limit = 2h}));
        site.seen.jobs.front().started = monday + delay;
        site.pass_at(monday + delay);
        EXPECT_EQ(site.ledger.runs().begin()->second.guarantee, monday + delay + 2h);
        EXPECT_EQ(site.spent(alice), 2);
    }
}

TEST(an_attempt_that_began_and_was_requeued_unseen_pays_nothing_for_the_wait_that_was_seen) {
    Site site;
    auto& job = site.submit(alice, {.gres = any_gpu, .time_limit = 2h});
    site.deliver_grants(site.pass_at(monday));
    job.attempt = 1;
    job.submitted = monday + 10s + 30min;
    site.pass_at(monday + 1h, monday + 11s);
    EXPECT_EQ(site.spent(alice), 0.5);
}

TEST(a_job_that_slurm_starts_on_a_release_that_was_taken_back_pays_its_lease) {
    Site site;
    auto& job = site.submit(alice, {.gres = any_gpu, .time_limit = 2h});
    const auto held = job;
    site.start(job);
    auto started = std::exchange(job, held);
    job.state = std::make_shared<const JobState>(JobState{.request = held.state->request, .hold = Hold::owner});
    site.pass_at(monday + 1min);
    EXPECT(site.ledger.runs().empty());

    started.started = monday + 30min;
    job = started;
    site.pass_at(monday + 1h, monday + 1min);
    EXPECT_EQ(site.spent(alice), 1.5);
}

TEST(a_requeued_attempt_is_charged_whatever_slurm_shows_of_it) {
    // Its time of submission, whether it is still being cleared away, and the cost.
    const std::vector<std::tuple<Duration, bool, double>> rows{{75min, false, 1.25}, {0s, true, 1.5}, {0s, false, 1}};
    for (const auto& [submitted, completing, cost] : rows) {
        trying(std::to_string(cost));
        SiteWithLease site;
        site.go_back(1);
        site.job().submitted = monday + submitted;
        site.job().completing = completing;
        site.pass_at(monday + 90min, monday + 1h);
        EXPECT_EQ(site.spent(alice), cost);
    }
}

TEST(a_job_whose_end_slurm_forgets_pays_no_overstay) {
    Site site;
    site.start(site.submit(alice, {.gres = any_gpu, .time_limit = 9h, .time_min = 1h}));
    site.pass_at(monday);
    auto& job = site.seen.jobs.front();
    const auto running = job;
    const auto end_at = [&](Time time) {
        job.phase = Job::Phase::finished;
        job.ended = time;
        site.pass_at(time);
    };
    end_at(monday + 30min);
    job = running;
    site.pass_at(monday + 31min);
    end_at(monday + 3h);
    EXPECT_EQ(site.spent(alice), 0.5);
}

TEST(a_job_that_slurm_starts_after_its_booking_has_ended_pays_only_from_its_start) {
    for (const auto* named : {"", "1"}) {
        trying(named);
        Site site;
        site.book(alice, medium(1, monday, 30min));
        auto& job = site.submit(alice, {.booking = named, .gres = any_gpu, .time_limit = 3h});
        site.start(job);
        job.started = monday + 1h;
        job.ended = monday + 2h;
        job.phase = Job::Phase::finished;
        site.pass_at(monday + 2h, monday);
        EXPECT_EQ(site.spent(alice), 1.5);
    }
}

TEST(a_job_that_slurm_starts_again_after_forgetting_its_start_is_still_charged) {
    SiteWithLease site;
    auto again = site.job();
    site.go_back(0);
    EXPECT_EQ(site.pass_at(monday + 1h).orders.at(0).order.kind, Order::Kind::gate);
    again.started = monday + 1h;
    again.ended = monday + 3h;
    site.job() = again;
    site.pass_at(monday + 1h);
    EXPECT_EQ(site.spent(alice), 2);
}

// Returns the grant that the job is given once the ledger has lost it.
Grant start_and_restore(Site& site, const JobRequest& request) {
    auto backup = Store::from_backup(site.store.database().image());
    site.start(site.submit(alice, request));
    site.pass_at(monday);
    site.store.restore(backup);
    site.ledger = site.store.load();
    return site.pass_at(monday + 1min).orders.at(0).order.grant.value();
}

TEST(a_best_effort_job_that_the_ledger_has_lost_stays_free_and_first_to_go) {
    Site site("best_effort = true");
    const auto grant = start_and_restore(
        site, {.gres = {.per_node = "gres/gpu:large:2"}, .time_limit = 9h, .best_effort = true, .no_overstay = true});
    EXPECT(!grant.guarantee && !grant.deadline);
    site.pass_at(monday + 2h);
    site.submit(bob, {.gres = {.per_node = "gres/gpu:large:2"}, .time_limit = 1h});
    site.pass_at(monday + 2h);
    EXPECT_EQ(site.ledger.runs().at(grant.run).deadline(), monday + 2h + site.config.grace);

    site.seen.jobs.clear();
    site.pass_at(monday + 2h + 1min);
    EXPECT_EQ(site.spent(alice), 0);
    EXPECT(site.ledger.reservations().empty());
}

TEST(a_job_that_the_ledger_has_lost_keeps_its_guarantee_and_its_own_signal) {
    Site site;
    const auto grant =
        start_and_restore(site, {.gres = any_gpu, .time_limit = 9h, .time_min = 1h, .signal = 10, .signal_lead = 5min});
    EXPECT_EQ(grant.guarantee, monday + 70min);
    EXPECT_EQ(site.ledger.runs().at(grant.run).signal_lead, 5min);
    EXPECT_EQ(site.spent(alice), 0);
}

// Runs a pass, and writes the first job's new grant into it as the plugin would.
Grant update_at(Site& site, Time time) {
    auto& job = site.seen.jobs.front();
    auto state = *job.state;
    for (const auto& order : site.pass_at(time).orders)
        state.grant = order.order.grant;
    job.state = std::make_shared<JobState>(state);
    return state.grant.value();
}

TEST(a_guarantee_that_grew_since_the_backup_stands_free_of_charge) {
    for (const Duration restored_after : {30min, 150min}) {
        trying(duration_text(restored_after));
        Site site;
        const auto booking = site.book(alice, medium(1, monday, 1h));
        site.start(site.submit(alice, {.booking = "1", .gres = any_gpu, .time_limit = 9h}));
        update_at(site, monday);
        auto backup = Store::from_backup(site.store.database().image());
        site.extend(alice, booking, 2h);
        EXPECT_EQ(update_at(site, monday).guarantee, monday + 3h);

        site.store.restore(backup);
        site.ledger = site.store.load();
        EXPECT_EQ(update_at(site, monday + restored_after).guarantee, monday + 3h);
        site.seen.jobs.clear();
        site.pass_at(monday + 3h);
        EXPECT_EQ(site.spent(alice), 1);
    }
}

TEST(a_guarantee_that_was_cancelled_does_not_come_back_from_the_jobs_grant) {
    Site site;
    site.book(alice, medium(1, monday, 1h));
    const auto second = site.book(alice, medium(1, monday + 1h, 1h));
    site.start(site.submit(alice, {.booking = "1", .gres = any_gpu, .time_limit = 9h}));
    EXPECT_EQ(update_at(site, monday).guarantee, monday + 2h);
    site.cancel(alice, second);
    site.ledger = site.store.load();
    EXPECT_EQ(update_at(site, monday + 1min).guarantee, monday + 1h);
}

TEST(a_guaranteed_job_under_a_later_window_is_reported_and_not_stopped) {
    for (const bool no_overstay : {false, true}) {
        trying(no_overstay ? "--gpuresv-no-overstay" : "");
        Site site;
        site.start(site.submit(alice, {.gres = any_gpu, .time_limit = 9h, .time_min = 2h, .no_overstay = no_overstay}));
        const auto node = site.seen.jobs.front().allocation.front().node;
        site.seen.windows.push_back({.span = {monday + 1h, monday + 5h}, .maintenance = true, .nodes = {{node, 0}}});
        site.pass_at(monday + 1h);
        EXPECT_HAS(join(site.memory.conflicts), "Job 1 is guaranteed until", node);
        EXPECT(!site.ledger.runs().begin()->second.deadline());
    }
}

} // namespace
} // namespace gpuresv::test
