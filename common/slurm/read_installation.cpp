#include "common/slurm/read_installation.h"

#include "common/slurm/job_calls.h"
#include "common/slurm/release.h"

#include <slurm/slurm_errno.h>
#include <span>
#include <unistd.h>

namespace gpuresv::slurm {
namespace {

// Slurm's config_key_pair_t, which its public headers name but do not declare.
struct KeyPair {
    char* name;
    char* value;
};

bool suspends(std::uint16_t mode) { return (mode & PREEMPT_MODE_SUSPEND) != 0; }

Names settings_in_use(const Observer& observer, const Cluster& cluster) {
    const auto& settings = observer.settings();
    auto words = split(text_of(settings.sched_params), ',');
    words.insert(words.end(),
                 {text_of(settings.schedtype), text_of(settings.topology_plugin), text_of(settings.authtype)});
    const auto add_if = [&](bool in_use, const char* name) {
        if (in_use)
            words.emplace_back(name);
    };
    const auto names_a_plugin = [](const char* name) { return name && *name && !text_of(name).ends_with("none"); };
#if SLURM_SINCE(25, 11)
    add_if((settings.select_type_param & SELECT_PACK_NODES) != 0, "CR_Pack_Nodes");
#else
    add_if((settings.select_type_param & CR_PACK_NODES) != 0, "CR_Pack_Nodes");
#endif
    add_if((settings.priority_flags & PRIORITY_FLAGS_ACCRUE_ALWAYS) != 0, "ACCRUE_ALWAYS");
    add_if((settings.priority_flags & PRIORITY_FLAGS_CALCULATE_RUNNING) != 0, "CALCULATE_RUNNING");
    add_if(settings.complete_wait != 0, "CompleteWait");
    add_if(names_a_plugin(settings.mcs_plugin), "MCSPlugin");
    add_if(names_a_plugin(settings.node_features_plugins), "NodeFeaturesPlugins");
    add_if(names_a_plugin(settings.bb_type), "BurstBufferType");
    for (const auto& info : std::span(observer.partitions().partition_array, observer.partitions().record_count)) {
        if (cluster.managed_partitions(text_of(info.name)).empty())
            continue;
        add_if(info.allow_alloc_nodes && lower(info.allow_alloc_nodes) != "all", "AllocNodes");
#if SLURM_SINCE(24, 11)
        add_if((info.flags & PART_FLAG_EXCLUSIVE_TOPO) != 0, "ExclusiveTopo");
        add_if(info.max_cpus_per_socket < NO_VAL, "MaxCPUsPerSocket");
#endif
    }
#if SLURM_SINCE(24, 11)
    std::ranges::move(split(text_of(settings.preempt_params), ','), std::back_inserter(words));
    for (const auto& node : std::span(observer.nodes().node_array, observer.nodes().record_count))
        add_if(node.res_cores_per_gpu > 0, "RestrictedCoresPerGPU");
#endif
    return words;
}

// Without what a packager has added, as in "22.05.8-2".
std::string release_in(const char* version) { return std::string(cut(text_of(version), '-').first); }

bool is_federated() {
    void* raw = nullptr;
    check(slurm_load_federation(&raw), "read Slurm's federation");
    return Owned<void, slurm_destroy_federation_rec>(raw) != nullptr;
}

Names private_data_of(const slurm_conf_t& settings) {
    const std::map<unsigned, const char*> words{{PRIVATE_DATA_ACCOUNTS, "accounts"},
                                                {PRIVATE_DATA_EVENTS, "events"},
                                                {PRIVATE_DATA_JOBS, "jobs"},
                                                {PRIVATE_DATA_NODES, "nodes"},
                                                {PRIVATE_DATA_PARTITIONS, "partitions"},
                                                {PRIVATE_DATA_RESERVATIONS, "reservations"},
                                                {PRIVATE_DATA_USAGE, "usage"},
                                                {PRIVATE_DATA_USERS, "users"}};
    Names set;
    for (const auto& [bit, word] : words)
        if ((settings.private_data & bit) != 0)
            set.emplace_back(word);
    return set;
}

PartitionSetup setup_of(const partition_info_t& info, const Observer& observer, const Cluster& cluster) {
    const auto mode = info.preempt_mode == NO_VAL16 ? observer.settings().preempt_mode : info.preempt_mode;
    PartitionSetup setup{.name = text_of(info.name),
                         .managed = !cluster.managed_partitions(text_of(info.name)).empty(),
                         .priority_tier = info.priority_tier,
                         .suspends = suspends(mode),
                         .forces_sharing =
                             (info.max_share & SHARED_FORCE) != 0 && (info.max_share & ~SHARED_FORCE) > 1};
    if (info.over_time_limit != NO_VAL16)
        setup.allows_overtime = info.over_time_limit != 0;
    setup.hides_nodes = std::ranges::any_of(
        cluster.partitions, [&](const Partition& one) { return one.name == setup.name && one.hides_nodes; });
    const auto& nodes = observer.nodes();
    for (const auto index : node_indices(info.node_inx))
        if (index < nodes.record_count && cluster.find(text_of(nodes.node_array[index].name)))
            setup.gpu_nodes.emplace_back(nodes.node_array[index].name);
    return setup;
}

} // namespace

Installation read_installation(const Observer& observer, const Observation& seen) {
    const auto& settings = observer.settings();
    const auto& managed = seen.cluster.nodes;
    Installation site{
        .release = release_in(settings.version),
        .folder = beside_slurm_conf(""),
        .plugstack = configuration().plugstack ? configuration().plugstack : beside_slurm_conf("plugstack.conf"),
        .job_submit_plugins = job_submit_plugins(settings),
        .select_type = text_of(settings.select_type),
        .private_data = private_data_of(settings),
        .is_federated = is_federated(),
        .counts_memory = std::all_of(managed.begin(), managed.end(), [](const Node& node) { return node.memory > 0; }),
        .preempt_type = text_of(settings.preempt_type),
        .suspends = suspends(settings.preempt_mode),
        .preempts_within_qos = (settings.preempt_mode & PREEMPT_MODE_WITHIN) != 0,
        .allows_overtime = settings.over_time_limit != 0,
        .scheduler_parameters = split(text_of(settings.sched_params), ','),
        .slurmd_parameters = split(lower(text_of(settings.slurmd_params)), ','),
        .task_plugins = split(text_of(settings.task_plugin), ','),
        .settings_in_use = settings_in_use(observer, seen.cluster)};
    const auto folders = text_of(configuration().plugindir);
    if (is_controller())
        site.job_submit_plugin = find_plugin("job_submit_gpuresv.so", folders);
    if (const auto name = spank_plugin_in(site.plugstack))
        site.spank_plugin = find_plugin(*name, folders);
    for_each<KeyPair>(static_cast<decltype(settings.job_defaults_list)>(settings.cgroup_conf),
                      [&](const KeyPair& pair) {
                          if (text_of(pair.name) == "ConstrainDevices")
                              site.constrains_devices = lower(text_of(pair.value)) == "yes";
                      });
    for (const auto& node : std::span(observer.nodes().node_array, observer.nodes().record_count))
        if (node.version && seen.cluster.find(text_of(node.name)))
            site.node_releases[release_in(node.version)].emplace_back(node.name);
    for (const auto& info : std::span(observer.partitions().partition_array, observer.partitions().record_count))
        site.partitions.push_back(setup_of(info, observer, seen.cluster));
    return site;
}

std::optional<bool> layout_differs(const Observer& observer, const Observation& seen) {
    const auto job = std::find_if(seen.jobs.rbegin(), seen.jobs.rend(), [](const Job& one) {
        return one.phase != Job::Phase::finished && one.user != Uid{0};
    });
    // Slurm would log anyone else's question as an attempt on that job.
    const bool may_ask = geteuid() == 0 || geteuid() == configuration().slurm_user_id;
    if (!may_ask || job == seen.jobs.rend() || !has_gpuresv(observer.settings()))
        return std::nullopt;
    try {
        send_order(job->id, job->record, {.attempt = -1});
    } catch (const Error& error) {
        if (error.code == ESLURM_PLUGIN_INVALID || error.code == ESLURM_TRANSITION_STATE_NO_UPDATE)
            return error.code == ESLURM_PLUGIN_INVALID;
    }
    return std::nullopt;
}

} // namespace gpuresv::slurm
