// Which jobs Slurm is asked about.
#include "common/slurm/assessing.h"
#include "tests/unit/harness.h"
#include "tests/unit/site.h"

namespace gpuresv::test {
namespace {

struct Inquiry {
    Inquiry() { seen.cluster.enforces_limits = true; }

    Job& add(const Person& owner, const JobState& state = {.since = monday}) {
        const auto number = static_cast<std::uint32_t>(seen.jobs.size() + 1);
        return seen.jobs.emplace_back(Job{.id = {number, {}},
                                          .record = number,
                                          .user = owner.uid,
                                          .held = true,
                                          .state = std::make_shared<JobState>(state)});
    }

    // Every job is answered with its number as its priority.
    std::vector<Order::Question> round(Time wall_clock = monday) {
        auto questions = assessing.questions(seen, wall_clock, now);
        for (const auto& question : questions)
            assessing.on_answer(question.record, {.priority = question.record});
        assessing.on_all_answered(now);
        return questions;
    }

    Observation seen;
    slurm::Assessing assessing;
    slurm::Assessing::Clock::time_point now{1h};
};

TEST(slurm_is_not_asked_where_it_has_neither_priorities_nor_limits) {
    Inquiry site;
    site.seen.cluster.enforces_limits = false;
    site.add(alice);
    EXPECT(site.round().empty());
    EXPECT(!site.assessing.is_due(site.now + 1h));
}

TEST(a_job_is_asked_about_when_it_is_new_or_changed_and_then_with_all_others) {
    Inquiry site;
    site.add(alice);
    EXPECT_EQ(site.round().size(), 1U);
    EXPECT(site.round().empty());
    site.add(bob);
    EXPECT_EQ(site.round().at(0).record, 2U);
    site.seen.jobs[0].state = std::make_shared<JobState>(JobState{.revision = 1});
    EXPECT_EQ(site.round().at(0).record, 1U);
    EXPECT(!site.assessing.is_due(site.now));
    EXPECT(site.assessing.is_due(site.now += 5s));
    EXPECT_EQ(site.round().size(), 2U);

    const auto before = site.assessing.assessments();
    site.seen.jobs.pop_back();
    site.round();
    EXPECT_EQ(site.assessing.assessments()->size(), 1U);
    EXPECT_EQ(before->size(), 2U);
}

TEST(after_a_start_one_users_sweep_does_not_crowd_out_the_others) {
    Inquiry site;
    site.add(bob);
    for (int count = 0; count < 1000; ++count)
        site.add(alice);
    site.round();
    site.add(carol).phase = Job::Phase::running;
    const auto questions = site.round();
    EXPECT_EQ(questions.size(), 126U);
    EXPECT_EQ(questions.front().record, 1001U);
    EXPECT_EQ(questions.back().record, 1U);
}

TEST(age_counts_from_when_a_job_could_first_start) {
    Inquiry site;
    site.add(alice).dependency = "afterok:9";
    site.add(alice).not_before = monday + 3h;
    auto& stopped = site.add(alice);
    stopped.attempt = 1;
    stopped.not_before = monday + 3h;
    EXPECT(site.round(monday + 1h) == std::vector<Order::Question>{{2, monday + 3h}, {3, monday}});
    site.seen.jobs[0].dependency.clear();
    EXPECT(site.round(monday + 2h) == std::vector<Order::Question>{{1, monday + 1h}});
}

TEST(a_limit_that_depends_on_the_nodes_is_left_to_the_start) {
    for (const auto* word : {"QOSMinGRES", "QOSMaxGRESPerNode", "AssocGrpNodeLimit", "QOSMaxNodePerUserLimit"})
        EXPECT(!slurm::holds_on_any_nodes(word));
    for (const auto* word : {"AssocGrpGRES", "QOSMaxJobsPerUserLimit", "AssocMaxNodePerJobLimit"})
        EXPECT(slurm::holds_on_any_nodes(word));
}

} // namespace
} // namespace gpuresv::test
