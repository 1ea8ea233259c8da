// Observe mode on a virtual clock: the real decisions, about jobs that Slurm runs in its own way.
#include "common/observe/dry_run.h"

#include "tests/unit/harness.h"
#include "tests/unit/site.h"

#include <cmath>

namespace gpuresv::test {
namespace {

using enum Finding::Effect;

// A job for the large GPUs, with times from the start of the observation.
struct Life {
    JobId id;
    int gpus = 2;
    Duration submitted;
    Duration started;
    Duration ended;
    Duration limit = 1h;
    std::optional<Duration> time_min;
};

struct Outcome {
    std::map<JobId, Finding> findings;
    // GPU-seconds that were charged.
    double charged = 0;
    std::size_t doubles_left = 0;
};

// Slurm forgets a job 20 seconds after its end, and keeps the waiting tasks of an array in one record.
std::vector<Job> jobs_at(const std::vector<Life>& lives, Duration clock) {
    std::map<JobId, Job> jobs;
    for (const auto& life : lives) {
        if (clock < life.submitted || clock > life.ended + 20s)
            continue;
        const bool waits = clock < life.started;
        auto& job = jobs[waits ? JobId{life.id.number} : life.id];
        job.id = waits ? JobId{life.id.number} : life.id;
        job.record = life.id.number * 100 + job.id.task.value_or(99);
        job.user = alice.uid;
        job.reason = "Resources";
        job.submitted = monday + life.submitted;
        if (waits && life.id.task)
            job.next_tasks.push_back(*life.id.task);
        if (waits)
            continue;
        job.phase = clock < life.ended ? Job::Phase::running : Job::Phase::finished;
        job.started = monday + life.started;
        job.ended = monday + (clock < life.ended ? life.started + life.limit : life.ended);
        job.allocation = {{"h1", {{"large", life.gpus}}, 1, 1000}};
    }
    std::vector<Job> sorted;
    sorted.reserve(jobs.size());
    for (const auto& entry : jobs)
        sorted.push_back(entry.second);
    return sorted;
}

Outcome observe(const std::vector<Life>& lives, Duration length) {
    Site site("timezone = 'UTC'\nlease_buffer = '0s'\nnotice = '10s'\ngrace = '5s'\nwarning_lead = '15s'");
    const auto submission_of = [&](const Job& job) {
        const auto& life =
            *std::find_if(lives.begin(), lives.end(), [&](auto& one) { return one.id.number == job.id.number; });
        return Submission{.request = {.gres = {.per_node = "gres:gpu:large:" + std::to_string(life.gpus)},
                                      .memory_per_node = 1000,
                                      .time_limit = life.limit,
                                      .time_min = life.time_min},
                          .user = job.user};
    };
    DryRun dry_run;
    Outcome outcome;
    for (auto clock = 0s; clock <= length; ++clock) {
        site.now = monday + clock;
        const Observation real{.cluster = small_cluster(), .jobs = jobs_at(lives, clock)};
        for (bool again = true; again;) {
            site.seen = *dry_run.follow(real, site.config, submission_of, site.now);
            const auto decisions = decide(site.world(), site.ledger, *app::backend_for(site.config, site.app_state),
                                          site.memory, site.now - 1s);
            site.ledger.commit();
            again = dry_run.carry_out(decisions, site.ledger, site.memory, site.now);
            for (const auto& finding : dry_run.take_findings(site.now))
                outcome.findings[finding.job] = finding;
        }
    }
    outcome.charged = std::round(to_number(site.ledger.spent({"default", alice.uid}, {Time{}, never})) * 3600);
    outcome.doubles_left = site.seen.jobs.size() + site.ledger.runs().size();
    return outcome;
}

TEST(jobs_that_trade_places_are_sooner_and_later_and_cost_what_they_ran) {
    auto outcome = observe({{{1}, 2, 0s, 0s, 20s}, {{2}, 2, 1s, 80s, 110s}, {{3}, 2, 2s, 20s, 80s}}, 200s);
    EXPECT(!outcome.findings.contains({1}));
    EXPECT_EQ(outcome.findings.at({2}).effect, sooner);
    EXPECT_EQ(outcome.findings.at({3}).effect, later);
    EXPECT_EQ(outcome.findings.at({3}).code, "OnDemandLeaseDenied");
    EXPECT_EQ(outcome.charged, 2 * 30.0);
    EXPECT_EQ(outcome.doubles_left, 0U);
}

TEST(an_overstayer_counts_as_stopped_only_if_it_really_ran_that_long) {
    for (const auto& [ran, effect] : {std::pair{200s, stopped}, std::pair{30s, sooner}}) {
        const auto outcome = observe({{{1}, 2, 1s, 100s, 100s + ran, 1h, 1min}, {{2}, 2, 2s, 300s, 310s}}, 340s);
        EXPECT_EQ(outcome.findings.at({1}).effect, effect);
    }
}

TEST(what_no_node_could_hold_is_refused) {
    const auto outcome = observe({{{1}, 3, 1s, 1h, 2h}}, 2s);
    EXPECT_EQ(outcome.findings.at({1}).effect, refused);
    EXPECT_EQ(outcome.findings.at({1}).code, "RequestInfeasible");
}

PROPERTY(where_slurm_starts_jobs_in_their_order_nothing_differs, 25) {
    std::vector<Life> lives;
    auto free = 1s;
    auto submitted = 1s;
    double used = 0;
    for (std::uint32_t number = 1, last = static_cast<std::uint32_t>(pick(1, 5)); number <= last; ++number) {
        // An array goes to the back each time one of its tasks starts, so only the last job is one.
        const int tasks = number == last ? pick(0, 3) : 0;
        submitted += Duration{pick(0, 20)};
        for (int task = 0; task < std::max(1, tasks); ++task) {
            const auto start = std::max(free, submitted);
            free = start + Duration{pick(1, 25)};
            lives.push_back(
                {{number, tasks > 0 ? std::optional<std::uint32_t>(task) : std::nullopt}, 2, submitted, start, free});
            used += 2 * static_cast<double>((free - start).count());
        }
    }
    const auto outcome = observe(lives, free + 25s);
    EXPECT_EQ(outcome.findings.size(), lives.size());
    for (const auto& [id, finding] : outcome.findings)
        EXPECT_EQ(finding.effect, unchanged);
    EXPECT_EQ(outcome.charged, used);
    EXPECT_EQ(outcome.doubles_left, 0U);
}

} // namespace
} // namespace gpuresv::test
