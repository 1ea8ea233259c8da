#include "common/doctor/diagnosis.h"

#include <fmt/core.h>

namespace gpuresv {
namespace {

constexpr std::size_t most_nodes_named = 8;

std::string some_of(const Names& nodes) { return first_few(nodes, most_nodes_named); }

Remedy command(const std::string& line) { return {.line = line}; }

class Diagnosis {
public:
    Diagnosis(const Installation& installation, const Config& config) : site_(installation), config_(config) {
        check_job_submit();
        check_spank();
        check_nodes();
        check_partitions();
        check_preemption();
        check_hidden_nodes();
        check_scheduling();
        check_devices();
    }

    std::vector<Fault> faults;

private:
    void add(const char* code, const std::string& problem, std::vector<Remedy> remedies) {
        faults.push_back({code, problem, std::move(remedies)});
    }

    Remedy in_slurm_conf(const std::string& line, const std::string& partition = "") const {
        return {site_.folder + "slurm.conf", partition, line};
    }

    Remedy manage(const Names& partitions) const {
        return {.file = site_.folder + "gpuresv.toml",
                .line =
                    partitions.empty() ? "partitions = []" : "partitions = [\"" + join(partitions, "\", \"") + "\"]"};
    }

    static Remedy rebuild(const std::string& release) {
        return command(fmt::format("../configure --with-slurm-source=/src/slurm-{} && make install", release));
    }

    void check_file(const char* code, const PluginFile& file) {
        // NOLINTNEXTLINE(readability-redundant-string-init): it is empty only for the linter.
        constexpr std::string_view own_version = PACKAGE_VERSION;
        const auto advice = "Install gpuresv's packages for that release, or build it from that release's source.";
        if (file.built_for.empty())
            add(code,
                fmt::format("{} is missing or is not gpuresv's plugin, and Slurm {} cannot work without one that its "
                            "files name. {}",
                            file.path, site_.release, advice),
                {rebuild(site_.release)});
        else if (file.built_for != site_.release || file.version != own_version)
            add(code,
                fmt::format("{} is gpuresv {} for Slurm {}, but this is gpuresv {} and slurmctld is {}. {}", file.path,
                            file.version, file.built_for, own_version, site_.release, advice),
                {rebuild(site_.release)});
    }

    void check_job_submit() {
        auto plugins = site_.job_submit_plugins;
        const bool last = !plugins.empty() && plugins.back() == "gpuresv";
        const bool loaded = std::erase(plugins, "gpuresv") > 0;
        plugins.emplace_back("gpuresv");
        const auto remedy = in_slurm_conf("JobSubmitPlugins=" + join(plugins, ","));
        if (!loaded)
            add("job_submit_loaded", "slurmctld has not loaded the job_submit plugin, so no job passes the gate.",
                {remedy});
        else if (!last)
            add("job_submit_order",
                "Another job_submit plugin is named after gpuresv's. gpuresv runs it first, but just after slurmctld "
                "has loaded them it can undo gpuresv's hold or add GPUs.",
                {remedy});
        if (site_.job_submit_plugin)
            check_file("job_submit_release", *site_.job_submit_plugin);
        if (site_.layout_differs)
            add("job_submit_layout",
                fmt::format("job_submit_gpuresv.so was built for another layout of the job record than this slurmctld "
                            "has, so GPU jobs stay held. Rebuild gpuresv with the source that this Slurm {} was built "
                            "from, with its patches, and restart slurmctld.",
                            site_.release),
                {rebuild(site_.release)});
    }

    void check_spank() {
        if (site_.spank_plugin)
            return check_file("spank_release", *site_.spank_plugin);
        add("spank_loaded",
            "plugstack.conf does not name the SPANK plugin, so nodes neither check grants nor carry out stops in "
            "grace.",
            {{.file = site_.plugstack, .line = "required spank_gpuresv.so"}});
    }

    void check_nodes() {
        if (auto others = site_.slurmd_parameters; std::erase(others, "contain_spank") > 0)
            add("contain_spank",
                "Under contain_spank the SPANK plugin cannot watch a job, so stops come over a minute late.",
                {in_slurm_conf("SlurmdParameters=" + join(others, ","))});
        for (const auto& [release, nodes] : site_.node_releases)
            if (release != site_.release)
                add("node_release",
                    fmt::format("Slurm is {} on {} and {} on the controller. Upgrade those nodes, or see that their "
                                "SPANK plugin was built for their release.",
                                release, some_of(nodes), site_.release),
                    {rebuild(release)});
        if (!site_.unheard_nodes.empty())
            add("node_unheard",
                fmt::format(
                    "gpuresvd does not hear from jobs on {}. Either the SPANK plugin is not loaded there, or UDP "
                    "port {} of the controller is closed to them.",
                    some_of(site_.unheard_nodes), config_.port),
                {{.file = site_.plugstack, .line = "required spank_gpuresv.so"}});
    }

    void check_partitions() {
        Names known;
        Names wanted;
        Names strays;
        for (const auto& partition : site_.partitions) {
            known.push_back(partition.name);
            if (!partition.gpu_nodes.empty())
                wanted.push_back(partition.name);
            if (!partition.gpu_nodes.empty() && !partition.managed)
                strays.push_back(partition.name);
        }
        if (!strays.empty())
            add("unmanaged_partition",
                fmt::format("Jobs in {} can take managed GPUs without a reservation.", join(strays)), {manage(wanted)});
        for (const auto& name : config_.partitions)
            if (!contains(known, name))
                add("unknown_partition",
                    fmt::format("gpuresv.toml names a partition {}, which Slurm does not have.{}", quote(name),
                                suggestion(name, known)),
                    {manage(wanted)});
    }

    bool is_outranked(const PartitionSetup& partition) const {
        return std::any_of(site_.partitions.begin(), site_.partitions.end(), [&](const PartitionSetup& other) {
            return other.priority_tier > partition.priority_tier &&
                   std::find_first_of(other.gpu_nodes.begin(), other.gpu_nodes.end(), partition.gpu_nodes.begin(),
                                      partition.gpu_nodes.end()) != other.gpu_nodes.end();
        });
    }

    void check_preemption() {
        constexpr auto suspension = "A suspended job keeps its GPUs idle, and its guarantee runs out meanwhile.";
        if (site_.preempt_type.ends_with("partition_prio")) {
            for (const auto& partition : site_.partitions)
                if (partition.managed && partition.suspends && is_outranked(partition))
                    add("preemption", fmt::format("Slurm can suspend GPU jobs in {}. {}", partition.name, suspension),
                        {in_slurm_conf("PreemptMode=REQUEUE", partition.name)});
        } else if (site_.preempt_type.ends_with("qos") && (site_.suspends || site_.preempts_within_qos)) {
            add("preemption",
                site_.suspends ? fmt::format("Slurm can suspend GPU jobs. {}", suspension)
                               : "A running GPU job has priority 0, so under WITHIN any job of its QOS can preempt it.",
                {in_slurm_conf("PreemptMode=REQUEUE")});
        }
    }

    void check_hidden_nodes() {
        const auto hiding = std::ranges::find_if(site_.partitions, &PartitionSetup::hides_nodes);
        if (hiding == site_.partitions.end())
            return;
        auto words = site_.private_data;
        words.emplace_back("cloud");
        add("hidden_nodes",
            fmt::format("Slurm does not show some nodes of {}. If they are cloud nodes, their GPUs cannot be leased "
                        "or booked while they are powered down.",
                        hiding->name),
            {in_slurm_conf("PrivateData=" + join(words, ","))});
    }

    void check_scheduling() {
        if (site_.is_federated)
            add("federation",
                "This cluster is in a federation, which gpuresv does not support. Another cluster "
                "can start or take away a job that gpuresv holds.",
                {});
        if (!site_.select_type.ends_with("cons_tres"))
            add("select_type", "Only select/cons_tres allocates GPUs and cores as gpuresv counts them.",
                {in_slurm_conf("SelectType=select/cons_tres")});
        if (!site_.counts_memory)
            add("memory", "Slurm does not count memory, so other jobs can take that of a booking.",
                {in_slurm_conf("SelectTypeParameters=CR_Core_Memory")});
        if (auto others = site_.scheduler_parameters; std::erase(others, "sched_interval=-1") > 0) {
            others.emplace_back("sched_interval=60");
            add("scheduler", "Slurm's main scheduler is off, so released jobs start late.",
                {in_slurm_conf("SchedulerParameters=" + join(others, ","))});
        }
        const auto ties_holds = [](const std::string& name) {
            return lower(name) == "whole_hetjob" || lower(name) == "whole_pack";
        };
        if (auto others = site_.scheduler_parameters; std::erase_if(others, ties_holds) > 0)
            add("whole_hetjob",
                "Releasing one component of a heterogeneous job lifts gpuresv's hold on the others, so the job can "
                "start without a reservation, and then fails.",
                {in_slurm_conf("SchedulerParameters=" + join(others, ","))});
        for (const auto& partition : site_.partitions) {
            if (partition.managed && partition.forces_sharing)
                add("oversubscription",
                    fmt::format("Jobs in {} are made to share cores, so those of a booking are not its own.",
                                partition.name),
                    {in_slurm_conf("OverSubscribe=NO", partition.name)});
            if (partition.managed && partition.allows_overtime.value_or(site_.allows_overtime))
                add("overtime",
                    fmt::format("Jobs in {} may run past their time limit, into the booking that follows.",
                                partition.name),
                    {in_slurm_conf("OverTimeLimit=0", partition.name)});
        }
    }

    void check_devices() {
        std::vector<Remedy> remedies;
        auto plugins = site_.task_plugins;
        if (std::none_of(plugins.begin(), plugins.end(), [](const auto& name) { return name.ends_with("cgroup"); })) {
            std::erase_if(plugins, [](const auto& name) { return name.ends_with("none"); });
            plugins.insert(plugins.begin(), "task/cgroup");
            remedies.push_back(in_slurm_conf("TaskPlugin=" + join(plugins, ",")));
        }
        if (!site_.constrains_devices)
            remedies.push_back({.file = site_.folder + "cgroup.conf", .line = "ConstrainDevices=yes"});
        if (!remedies.empty())
            add("cgroups", "Devices are not confined by cgroups, so any job on a node can use all its GPUs.", remedies);
    }

    const Installation& site_;
    const Config& config_;
};

} // namespace

std::vector<Fault> diagnose(const Installation& installation, const Config& config) {
    return Diagnosis(installation, config).faults;
}

} // namespace gpuresv
