// The parts of Slurm's policy that a pass follows: topology, limits, and the turns of jobs without GPUs.
#include "tests/unit/harness.h"
#include "tests/unit/site.h"

namespace gpuresv::test {
namespace {

JobRequest job_on(const std::string& gpu_class, int gpus, Duration limit) {
    return {.gres = {.per_node = "gres/gpu:" + gpu_class + ':' + std::to_string(gpus)}, .time_limit = limit};
}

bool releases_any(const Decisions& decisions) {
    return std::ranges::any_of(decisions.orders,
                               [](const JobOrder& one) { return one.order.kind == Order::Kind::release; });
}

PROPERTY(nodes_share_a_leaf_if_one_has_enough_and_never_span_two_fabrics, 300) {
    // Leaves 0 and 1 lie beneath switch 4, and leaves 2 and 3 beneath switch 5.
    Topology topology{.switches = {{}, {}, {}, {}, {.level = 1}, {.level = 1}}};
    Need need{.nodes = pick(2, 6), .locality = {&topology}};
    std::map<std::size_t, int> free_beneath;
    for (NodeIndex node = 0; node < 16; ++node) {
        const auto leaf = static_cast<std::size_t>(pick(0, 3));
        topology.nodes.push_back({node, {leaf, 4 + leaf / 2}});
        if (pick(0, 2) == 0)
            continue;
        need.candidates.add({node});
        ++free_beneath[leaf];
        ++free_beneath[4 + leaf / 2];
    }
    const auto has_enough = [&](std::size_t index) { return free_beneath[index] >= need.nodes; };

    const auto slots = need.choose([](const Slot&) { return std::optional(0); });
    EXPECT_EQ(slots.has_value(), has_enough(4) || has_enough(5));
    if (!slots)
        return;
    std::set<NodeIndex> nodes;
    std::set<std::size_t> leaves;
    std::set<std::size_t> fabrics;
    for (const auto& slot : *slots) {
        nodes.insert(slot.node);
        leaves.insert(topology.nodes[slot.node].switches.front());
        fabrics.insert(topology.nodes[slot.node].switches.back());
    }
    EXPECT_EQ(std::ssize(nodes), need.nodes);
    EXPECT_EQ(fabrics.size(), 1U);
    EXPECT_EQ(leaves.size() == 1, has_enough(0) || has_enough(1) || has_enough(2) || has_enough(3));
}

TEST(waiting_does_not_help_a_job_that_is_above_its_owners_limit_by_itself) {
    for (const bool runs_others : {true, false}) {
        Site site;
        const auto& job = site.submit(alice, job_on("medium", 4, 1h));
        site.assessments[job.record] = {.limit = "QOSMaxGRESPerUser", .owner_has_running_jobs = runs_others};
        EXPECT(!releases_any(site.pass_at(monday)));
        EXPECT_EQ(site.memory.reasons.of(job.id)->column(), "QOSMaxGRESPerUser");
        EXPECT_EQ(site.memory.reasons.of(job.id)->waiting_helps, runs_others);
    }
}

TEST(a_job_without_gpus_keeps_its_turn_only_against_a_lower_priority) {
    for (const std::uint32_t priority : {100U, 300U}) {
        Site site;
        site.seen.cluster.has_priorities = true;
        auto& without_gpus = site.submit(bob, {});
        without_gpus.state = nullptr;
        without_gpus.held = false;
        without_gpus.partition = "gpu";
        without_gpus.cpu_job = {std::make_shared<const CpuJob>(
            CpuJob{.priority = 200, .cpus = 16, .limit = 1h, .nodelist = {"h1", {"h1"}}})};
        site.assessments[site.submit(alice, job_on("large", 1, 1h)).record] = {.priority = priority};
        EXPECT_EQ(releases_any(site.pass_at(monday)), priority > 200);
    }
}

TEST(a_booking_is_not_adopted_onto_a_node_that_is_closed_to_its_new_owner) {
    Site site(lab_with("team_mode = true"));
    const auto booking = site.book(alice, medium(4, monday + 1h, 1h));
    auto& cluster = site.seen.cluster;
    const auto node = cluster.find(site.get(booking).placement.front().node).value();
    std::erase(cluster.partitions.front().nodes, node);
    EXPECT_HAS(ERROR_OF(site.adopt(bob, booking)), "which you may not book");
    EXPECT_EQ(site.get(booking).payer.user, alice.uid);
}

} // namespace
} // namespace gpuresv::test
