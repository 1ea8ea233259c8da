// The order of the queue and the preference among nodes.
#include "common/policy/node_preference.h"
#include "common/policy/queue_order.h"
#include "tests/unit/harness.h"
#include "tests/unit/site.h"

namespace gpuresv::test {
namespace {

bool goes_before(QueueOrder order, const QueuedJob& one, const QueuedJob& other) {
    return queue_rank(order, one) < queue_rank(order, other);
}

TEST(the_oldest_job_goes_first_and_an_array_takes_turns) {
    const QueuedJob later{.since = monday + 1h};
    EXPECT(goes_before(QueueOrder::fifo, {.since = monday, .usage = 100}, later));
    const Turn turn{monday + 2h, 1};
    EXPECT(goes_before(QueueOrder::fifo, later, {.since = monday, .last_turn = turn}));
    EXPECT(goes_before(QueueOrder::fifo, {.since = monday, .requeued = true, .last_turn = turn}, later));
}

TEST(under_fair_share_whoever_has_used_least_goes_first) {
    EXPECT(goes_before(QueueOrder::fairshare, {.since = monday + 1h, .usage = 1}, {.since = monday, .usage = 2}));
    EXPECT(goes_before(QueueOrder::fairshare, {.since = monday + 1h, .fair_share = 0.9},
                       {.since = monday, .fair_share = 0.1}));
    EXPECT(goes_before(QueueOrder::fairshare, {.since = monday, .usage = 1}, {.since = monday + 1h, .usage = 1}));
}

TEST(usage_fades_within_two_weeks) {
    const Config config;
    LedgerCache ledger;
    ledger.count_spending({config.default_workspace, alice.uid}, monday, to_su(14));
    EXPECT_EQ(recent_usage(ledger, config, alice.uid, monday), 14);
    EXPECT_EQ(recent_usage(ledger, config, alice.uid, monday + 24h * 7 + 1h), 7);
    EXPECT_EQ(recent_usage(ledger, config, alice.uid, monday + 24h * 15), 0);
    EXPECT_EQ(recent_usage(ledger, config, bob.uid, monday), 0);
}

TEST(a_lease_takes_the_tightest_node_that_is_not_in_doubt) {
    EXPECT(rank_for_lease(false, {}, 2, 8) < rank_for_lease(false, {}, 4, 4));
    EXPECT(rank_for_lease(false, {}, 8, 8) < rank_for_lease(true, {}, 1, 1));
    EXPECT(rank_for_best_effort({}, 8) < rank_for_best_effort({}, 1));
}

TEST(stops_go_where_they_cost_least_unless_one_has_begun) {
    const PreemptionCost cheap{{0, 0, 1}};
    const PreemptionCost dear{{5, 0, 0}};
    EXPECT(rank_for_planned_lease(cheap, {}, 8) < rank_for_planned_lease(dear, {}, 1));
    EXPECT(rank_for_planned_lease(dear, {}, 8) < rank_for_planned_lease(std::nullopt, {}, 1));
    EXPECT(rank_in_booking(true, false, dear, 4) < rank_in_booking(false, true, PreemptionCost{}, 1));
    EXPECT(rank_in_booking(false, true, PreemptionCost{}, 4) < rank_in_booking(false, false, cheap, 1));
    EXPECT(rank_in_booking(false, false, dear, 4) < rank_in_booking(true, false, std::nullopt, 1));
    EXPECT(rank_for_moving_booking(true, 1) < rank_for_moving_booking(false, 8));
}

TEST(the_sites_choice_of_node_comes_before_a_tight_fit_but_after_sparing_a_job) {
    const SiteRank light{false, 1};
    const SiteRank heavy{false, 100};
    EXPECT(rank_for_lease(false, light, 8, 8) < rank_for_lease(false, heavy, 1, 1));
    EXPECT(rank_for_lease(false, heavy, 8, 8) < rank_for_lease(false, {true, 1}, 1, 1));
    EXPECT(rank_for_best_effort(light, 1) < rank_for_best_effort(heavy, 8));
    EXPECT(rank_for_planned_lease(PreemptionCost{}, heavy, 8) <
           rank_for_planned_lease(PreemptionCost{{0, 0, 1}}, light, 1));
}

TEST(under_priority_the_tier_comes_first_and_then_slurms_figure_or_an_operators) {
    const std::vector<QueuedJob> in_order{{.since = monday + 5h, .tier = 10, .priority = 1},
                                          {.since = monday + 4h, .priority = 5, .set_priority = 9000},
                                          {.since = monday + 3h, .nice = 7, .priority = 1000},
                                          {.since = monday + 1h, .last_turn = Turn{monday + 9h, 1}, .priority = 100},
                                          {.since = monday + 2h, .priority = 100},
                                          {.since = monday, .priority = 9999, .set_priority = 50}};
    for (std::size_t index = 1; index < in_order.size(); ++index)
        EXPECT(goes_before(QueueOrder::priority, in_order[index - 1], in_order[index]));
}

TEST(tiers_nice_and_an_operators_priority_count_under_every_order) {
    const std::vector<QueuedJob> in_order{{.since = monday + 6h, .tier = 10},
                                          {.since = monday + 5h, .set_priority = 900},
                                          {.since = monday + 4h, .set_priority = 2},
                                          {.since = monday + 3h, .nice = -1},
                                          {.since = monday + 2h},
                                          {.since = monday + 1h, .nice = 1},
                                          {.since = monday, .set_priority = 1}};
    for (const auto order : {QueueOrder::fifo, QueueOrder::fairshare, QueueOrder::priority})
        for (std::size_t index = 1; index < in_order.size(); ++index)
            EXPECT(goes_before(order, in_order[index - 1], in_order[index]));
}

} // namespace
} // namespace gpuresv::test
