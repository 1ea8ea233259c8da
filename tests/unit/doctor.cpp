// The faults that a sandbox, with its one release of Slurm and no accounting, cannot have.
#include "common/doctor/diagnosis.h"
#include "common/doctor/unfollowed.h"
#include "tests/unit/harness.h"

namespace gpuresv::test {
namespace {

Installation sound() {
    const PluginFile plugin{"/lib/plugin.so", "22.05.8", PACKAGE_VERSION};
    return {.release = "22.05.8",
            .folder = "/etc/slurm/",
            .job_submit_plugins = {"lua", "gpuresv"},
            .job_submit_plugin = plugin,
            .spank_plugin = plugin,
            .node_releases = {{"22.05.8", {"g1", "g2"}}},
            .select_type = "select/cons_tres",
            .task_plugins = {"task/affinity", "task/cgroup"},
            .constrains_devices = true,
            .partitions = {{.name = "gpu", .managed = true, .gpu_nodes = {"g1", "g2"}}, {.name = "cpu"}}};
}

std::string found_after(const std::function<void(Installation&)>& change) {
    auto site = sound();
    change(site);
    std::string text;
    for (const auto& fault : diagnose(site, {})) {
        text += fault.code + ": " + fault.problem;
        for (const auto& remedy : fault.remedies)
            text += ' ' + remedy.line;
    }
    return text;
}

TEST(a_node_or_a_plugin_of_another_release_is_named) {
    EXPECT_EQ(found_after([](auto&) {}), "");
    EXPECT_HAS(found_after([](auto& site) { site.node_releases["22.05.2"] = {"g3"}; }), "node_release",
               "22.05.2 on g3");
    EXPECT_HAS(found_after([](auto& site) { site.spank_plugin->version = "0.0.1"; }), "spank_release", "gpuresv 0.0.1");
    EXPECT_HAS(found_after([](auto& site) { site.job_submit_plugin = PluginFile{"x.so"}; }), "x.so is missing");
}

TEST(preemption_is_a_fault_only_where_it_frees_no_gpu_or_hits_any_job) {
    const auto by_tier = [](Installation& site) {
        site.preempt_type = "preempt/partition_prio";
        site.partitions[1].priority_tier = 2;
        site.partitions[1].gpu_nodes = {"g1"};
        site.partitions[1].managed = true;
    };
    EXPECT_EQ(found_after(by_tier), "");
    EXPECT_HAS(found_after([&](auto& site) {
                   by_tier(site);
                   site.partitions[0].suspends = true;
               }),
               "preemption", "suspend GPU jobs in gpu", "PreemptMode=REQUEUE");
    EXPECT_EQ(found_after([](auto& site) { site.preempt_type = "preempt/qos"; }), "");
    EXPECT_HAS(found_after([](auto& site) {
                   site.preempt_type = "preempt/qos";
                   site.preempts_within_qos = true;
               }),
               "preemption", "WITHIN");
}

TEST(a_setting_that_is_not_followed_is_named_however_it_is_spelled) {
    const auto notes = notes_on({"BF_MAX_JOB_USER=20", "bf_interval=2", "sched/backfill", "MCSPlugin"});
    EXPECT_EQ(notes.size(), 2U);
    EXPECT_EQ(notes[0].setting + ' ' + notes[1].setting, "bf_max_job_user MCSPlugin");
}

TEST(advice_keeps_the_plugins_that_are_there) {
    EXPECT_HAS(found_after([](auto& site) { site.task_plugins.pop_back(); }), "TaskPlugin=task/cgroup,task/affinity");
    EXPECT_HAS(found_after([](auto& site) { site.job_submit_plugins.pop_back(); }), "JobSubmitPlugins=lua,gpuresv");
}

} // namespace
} // namespace gpuresv::test
