// The choice of victims, and whose job they make room for.
#include "common/policy/victims.h"

#include "tests/unit/harness.h"
#include "tests/unit/site.h"

#include <bit>

namespace gpuresv::test {
namespace {

TEST(best_effort_goes_first_then_leases_then_bookings_and_the_least_work) {
    const auto cost = [](int gpus, Duration ran, bool best_effort, bool booked) {
        return preemption_cost(
            {.since = monday - ran, .gpus = {{"medium", gpus}}, .best_effort = best_effort, .last_was_booking = booked},
            monday);
    };
    EXPECT(cost(4, 900h, true, false) < cost(1, 0s, false, false));
    EXPECT(cost(4, 900h, false, false) < cost(1, 0s, false, true));
    EXPECT(cost(1, 3h, false, true) < cost(2, 2h, false, true));
    EXPECT(PreemptionCost{} < cost(1, 0s, true, false));
}

TEST(only_runs_that_may_be_stopped_are_chosen_and_those_that_can_be_gone_on_time_first) {
    const Config config;
    const Load gpu{.gpus = {1}};
    const auto overstayer = [](Duration ran, bool yields) {
        Run run{.since = monday - ran, .gpus = {{"medium", 1}}, .yields = yields, .guarantee = monday - 1min};
        run.start();
        return run;
    };
    const auto young = overstayer(1h, false);
    auto old = overstayer(9h, true);
    auto guaranteed = overstayer(1min, true);
    guaranteed.guarantee = monday + 5h;
    const auto chosen = [&](Cause::Kind kind, Time needed, const Load& lack) {
        std::vector<Candidate> on_node;
        for (const auto* run : std::vector<const Run*>{&young, &old, &guaranteed})
            on_node.push_back({run, gpu, preemption_cost(*run, monday)});
        return choose_victims(on_node, lack, {kind, needed}, config, monday).value_or(Victims{}).runs;
    };
    using Runs = std::vector<const Run*>;
    EXPECT_EQ(chosen(Cause::Kind::booking, monday + 1h, gpu), Runs{&young});
    EXPECT_EQ(chosen(Cause::Kind::lease, monday + 1h, gpu), Runs{&old});
    EXPECT_EQ(chosen(Cause::Kind::booking, monday + 1h, gpu + gpu + gpu), Runs{});
    old.warn(monday, "soon");
    EXPECT_EQ(chosen(Cause::Kind::booking, monday + 1min, gpu), Runs{&old});
}

TEST(a_free_gpu_goes_to_the_booking_that_opens_first_while_another_is_cleared_for_the_next) {
    for (const bool first_is_older : {true, false}) {
        trying(first_is_older ? "the first job is older" : "the second job is older");
        Site site;
        const auto request = [&](const Person& owner, Time start, Duration length) {
            auto booking = medium(1, start, length);
            booking.gpu_class = "large";
            return JobRequest{.booking = std::to_string(format_as(site.book(owner, booking))),
                              .gres = {.per_node = "gres/gpu:large:1"}};
        };
        site.start(site.submit(carol, request(carol, monday, 10min)));
        const Time opens = monday + 2h;
        std::vector jobs{std::pair{alice, request(alice, opens, 1h)}, std::pair{bob, request(bob, opens + 40s, 1h)}};
        if (!first_is_older)
            std::swap(jobs[0], jobs[1]);
        for (const auto& [owner, job] : jobs)
            site.submit(owner, job);
        for (const Time time : {opens - 20min, opens - 60s, opens - 20s, opens - 19s, opens})
            site.deliver_grants(site.pass_at(time));
        const auto& runs = site.ledger.runs();
        EXPECT_EQ(runs.size(), 2U);
        EXPECT_EQ(runs.begin()->second.deadline(), std::optional(opens + 40s));
        EXPECT_EQ(runs.rbegin()->second.payer.user_name, "alice");
    }
}

PROPERTY(the_victims_are_the_set_of_least_harm_that_frees_enough, 200) {
    const std::vector<Run> runs(static_cast<std::size_t>(pick(0, 9)));
    std::vector<Candidate> candidates;
    for (const auto& run : runs) {
        candidates.push_back({&run, any_load()});
        candidates.back().cost.lost.at(static_cast<std::size_t>(pick(0, 2))) = pick(1, 20);
    }
    const auto lack = any_load() + any_load();
    // The cost of a subset, if it frees enough.
    const auto cost_of_subset = [&](unsigned subset) -> std::optional<PreemptionCost> {
        Load freed;
        PreemptionCost cost;
        for (; subset != 0; subset &= subset - 1) {
            const auto& candidate = candidates[static_cast<std::size_t>(std::countr_zero(subset))];
            freed += candidate.frees;
            cost = cost + candidate.cost;
        }
        return freed.at_least(lack) == freed ? std::optional(cost) : std::nullopt;
    };
    std::optional<PreemptionCost> least;
    for (unsigned subset = 0; subset < 1U << runs.size(); ++subset)
        if (const auto cost = cost_of_subset(subset); cost && (!least || *cost < *least))
            least = cost;

    const auto victims = cheapest_victims(candidates, lack);
    EXPECT_EQ(victims.has_value(), least.has_value());
    if (!victims)
        return;
    unsigned chosen = 0;
    for (const auto* run : victims->runs)
        chosen |= 1U << (run - runs.data());
    EXPECT_EQ(cost_of_subset(chosen), least);
    EXPECT_EQ(victims->cost, least);
}

} // namespace
} // namespace gpuresv::test
