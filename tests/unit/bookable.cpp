// What Slurm's partitions, associations and QOS let someone book.
#include "common/request/bookable.h"
#include "tests/unit/harness.h"
#include "tests/unit/site.h"

namespace gpuresv::test {
namespace {

// Alice is in the account "optics", beneath "physics". Partition "own" has the first node, and "all" the others.
struct Campus {
    Campus() {
        auto& cluster = seen.cluster;
        cluster.needs_association = cluster.enforces_limits = true;
        cluster.partitions = {{.name = "own", .nodes = {0}}, {.name = "all"}};
        for (NodeIndex node = 1; node < cluster.nodes.size(); ++node)
            cluster.partitions[1].nodes.push_back(node);
        booking.gpus = {{cluster.nodes[0].gpus.front().gpu_class, 1}};
    }

    Partition& own() { return seen.cluster.partitions[0]; }
    World world() {
        person.accounting = {.associations = {association}, .qos = std::make_shared<std::map<std::string, Qos>>(qos)};
        return {config, seen, people, monday};
    }
    std::string open() { return join(Bookable(world(), booking).names()); }
    int limit() { return slurm_gpu_limit(world(), booking, "").value_or(-1); }

    Config config;
    Observation seen{small_cluster()};
    Person person = alice;
    Association association{.account_path = "optics,physics", .qos = {"normal"}};
    std::map<std::string, Qos> qos{{"normal", {}}};
    Directory people = [this](Uid) -> const Person& { return person; };
    Reservation booking{.payer = {"default", alice.uid}, .span = {monday, monday + 2h}};
};

TEST(a_partition_is_bookable_only_for_those_whom_slurm_admits) {
    const std::vector<std::pair<Partition, bool>> rows{
        {{}, true},
        {{.root_only = true}, false},
        {{.needs_reservation = true}, false},
        {{.groups = {"staff"}}, false},
        {{.accounts = {{"optics"}}}, true},
        {{.accounts = {{"physics"}}}, false},
        {{.accounts = {{"physics"}}, .accounts_include_children = true}, true},
        {{.accounts = {.denied = {"physics"}}, .accounts_include_children = true}, false},
        {{.qos = {{"high"}}}, false},
        {{.max_time = 1h}, false},
        {{.max_time = 2h}, true}};
    for (const auto& [partition, open] : rows) {
        Campus campus;
        campus.own() = partition;
        campus.own().name = "own";
        campus.own().nodes = {0};
        EXPECT_EQ(campus.open(), open ? "own, all" : "all");
    }
}

TEST(a_user_whom_the_directory_does_not_answer_for_keeps_a_groups_partition) {
    Campus campus;
    campus.own().groups = {"staff"};
    campus.person.known = false;
    EXPECT_EQ(campus.open(), "own, all");
}

TEST(a_booking_may_outlast_the_time_limit_of_an_ordinary_partition) {
    Campus campus;
    campus.own().max_time = 4h;
    campus.booking.span.end = monday + 48h;
    EXPECT_EQ(campus.open(), "own, all");
}

TEST(an_association_can_hold_for_one_partition_or_for_none) {
    Campus campus;
    campus.association.partition = "own";
    EXPECT_EQ(campus.open(), "own");
    campus.association.allows_jobs = false;
    EXPECT_EQ(campus.open(), "");
    campus.seen.cluster.enforces_limits = false;
    EXPECT_EQ(campus.open(), "own");
}

TEST(gpu_limits_take_precedence_as_in_slurm) {
    Campus campus;
    campus.association.partition = "own";
    EXPECT_EQ(campus.limit(), -1);
    campus.association.limits = {{"", 2}};
    EXPECT_EQ(campus.limit(), 2);
    campus.qos["normal"].in_all = {{"", 9}};
    EXPECT_EQ(campus.limit(), 9);
    campus.qos["normal"].per_user = {{"", 4}};
    EXPECT_EQ(campus.limit(), 4);
    campus.own().own_qos = "wide";
    campus.qos["wide"].per_user = {{"", 6}};
    EXPECT_EQ(campus.limit(), 6);
    campus.qos["normal"].overrides_partition = true;
    EXPECT_EQ(campus.limit(), 4);
    campus.association.qos.emplace_back("wide");
    EXPECT_EQ(campus.limit(), 4);
}

} // namespace
} // namespace gpuresv::test
