#include "common/slurm/reading.h"

#include "common/request/gres.h"
#include "common/slurm/description.h"
#include "common/slurm/release.h"

#include <span>

namespace gpuresv::slurm {
namespace {

#if SLURM_SINCE(25, 11)
constexpr unsigned counts_memory = SELECT_MEMORY;
constexpr unsigned counts_sockets = SELECT_SOCKET;
constexpr unsigned counts_cores = SELECT_CORE;
constexpr unsigned one_task_per_core = SELECT_ONE_TASK_PER_CORE;
constexpr unsigned least_loaded = SELECT_LLN;
#else
constexpr unsigned counts_memory = CR_MEMORY;
constexpr unsigned counts_sockets = CR_SOCKET;
constexpr unsigned counts_cores = CR_CORE;
constexpr unsigned one_task_per_core = CR_ONE_TASK_PER_CORE;
constexpr unsigned least_loaded = CR_LLN;
#endif

// The bits of AccountingStorageEnforce, which only Slurm's private headers name.
constexpr unsigned enforce_associations = 1U << 0;
constexpr unsigned enforce_limits = 1U << 1;

bool in_service(std::uint32_t state) {
    const auto base = state & NODE_STATE_BASE;
    constexpr auto absent = NODE_STATE_DRAIN | NODE_STATE_FAIL | NODE_STATE_INVALID_REG;
    return base != NODE_STATE_DOWN && base != NODE_STATE_FUTURE && (state & absent) == 0;
}

bool hides_cloud_nodes([[maybe_unused]] const slurm_conf_t& settings) {
#if SLURM_SINCE(24, 11)
    return false;
#else
    return (settings.private_data & PRIVATE_CLOUD_NODES) == 0;
#endif
}

// Slurm lists them after each kind of GPU, as in "gpu:a100:4(S:0-1),nic:1(S:0)".
std::vector<int> gpu_sockets_in(std::string_view gres) {
    std::set<int> sockets;
    for (auto mark = gres.find("(S:"); mark != std::string_view::npos; mark = gres.find("(S:", mark + 1))
        if (const auto comma = gres.rfind(',', mark); gres.substr(comma + 1).starts_with("gpu:"))
            for (const int socket : expand_ranges(cut(gres.substr(mark + 3), ')').first))
                sockets.insert(socket);
    return {sockets.begin(), sockets.end()};
}

Node node_of(const node_info_t& info, const slurm_conf_t& settings) {
    Node node{.name = text_of(info.name),
              .cpus_per_core = std::max(1, info.cpus / all_cores(info)),
              .features = split(text_of(info.features), ','),
              .up = in_service(info.node_state),
              .sockets = info.sockets,
              .cores_per_socket = info.cores,
              .temporary_disk = info.tmp_disk,
              .other_gres = other_gres(text_of(info.gres)),
              .weight = info.weight};
    if (!node.up && info.reason_time != 0)
        node.out_since = from_unix(info.reason_time);
    node.cores = std::max(1, info.cpus_efctv / node.cpus_per_core);
    if ((settings.select_type_param & counts_memory) != 0)
        node.memory = static_cast<Megabytes>(info.real_memory - info.mem_spec_limit);
    for (const auto& item : parse_gres(text_of(info.gres)))
        if (item.name == "gpu" && item.count > 0)
            add_to(node.gpus, item.type.empty() ? untyped_class : item.type, capped(item.count));
    if (node.sockets > 1 && node.cores_per_socket > 0)
        node.gpu_sockets = gpu_sockets_in(text_of(info.gres));
    node.gpus.resize(std::min(node.gpus.size(), max_classes_per_node));
    return node;
}

Names allowed_names(const char* list) { return lower(text_of(list)) == "all" ? Names{} : split(text_of(list), ','); }

// A partition's own SelectTypeParameters count only on a cluster that allocates cores or sockets.
bool allocates_sockets(const partition_info_t& info, const slurm_conf_t& settings) {
    const bool has_own = info.cr_type != 0 && (settings.select_type_param & (counts_sockets | counts_cores)) != 0;
    return ((has_own ? info.cr_type : settings.select_type_param) & counts_sockets) != 0;
}

Partition partition_of(const partition_info_t& info, const slurm_conf_t& settings) {
    Partition partition{
        .name = text_of(info.name),
        .is_default = (info.flags & PART_FLAG_DEFAULT) != 0,
        .exclusive = info.max_share == 0,
        .default_time = from_minutes(info.default_time),
        .max_time = from_minutes(info.max_time).value_or(forever),
        .min_nodes = static_cast<int>(info.min_nodes),
        .max_nodes = info.max_nodes == INFINITE ? 0 : static_cast<int>(info.max_nodes),
        .max_cpus_per_node = info.max_cpus_per_node >= NO_VAL ? 0 : static_cast<int>(info.max_cpus_per_node),
        .starts_jobs = (info.state_up & PARTITION_SCHED) != 0,
        .root_only = (info.flags & PART_FLAG_ROOT_ONLY) != 0,
        .needs_reservation = (info.flags & PART_FLAG_REQ_RESV) != 0,
        .accounts = {allowed_names(info.allow_accounts), split(text_of(info.deny_accounts), ',')},
        .qos = {allowed_names(lower(text_of(info.allow_qos)).c_str()), split(lower(text_of(info.deny_qos)), ',')},
        .groups = allowed_names(info.allow_groups),
        .one_task_per_core = (settings.select_type_param & one_task_per_core) != 0,
        .whole_sockets = allocates_sockets(info, settings),
        .widens_tasks_evenly = SLURM_SINCE(24, 11),
        .accounts_include_children = SLURM_SINCE(24, 11),
        .own_qos = lower(text_of(info.qos_char)),
        .priority_tier = info.priority_tier,
        .exclusive_user = (info.flags & PART_FLAG_EXCLUSIVE_USER) != 0,
        .prefers_least_loaded = (info.flags & PART_FLAG_LLN) != 0 || (settings.select_type_param & least_loaded) != 0};
    // Later releases heed the lists of accounts only where associations are enforced.
    if (SLURM_SINCE(24, 11) && (settings.accounting_storage_enforce & enforce_associations) == 0)
        partition.accounts = {};
    const auto amount = [](std::uint64_t memory) { return megabytes(memory & ~MEM_PER_CPU); };
    // A partition's 0 for each CPU replaces the cluster's amount, but its 0 for each node does not.
    const auto usual = info.def_mem_per_cpu != 0 ? info.def_mem_per_cpu : settings.def_mem_per_cpu;
    ((usual & MEM_PER_CPU) != 0 ? partition.memory_per_cpu : partition.memory_per_node) = amount(usual);
    partition.no_memory_per_cpu = usual == MEM_PER_CPU;
    const auto most = info.max_mem_per_cpu != 0 ? info.max_mem_per_cpu : settings.max_mem_per_cpu;
    ((most & MEM_PER_CPU) != 0 ? partition.max_memory_per_cpu : partition.max_memory_per_node) = amount(most);
    for (auto* defaults : {settings.job_defaults_list, info.job_defaults_list}) {
        for_each<job_defaults_t>(defaults, [&](const auto& entry) {
            if (entry.type == JOB_DEF_CPU_PER_GPU)
                partition.cpus_per_gpu = capped(entry.value);
            if (entry.type == JOB_DEF_MEM_PER_GPU)
                partition.memory_per_gpu = megabytes(entry.value);
        });
    }
    return partition;
}

} // namespace

void read_cluster(Observation& seen, const node_info_msg_t& nodes, const partition_info_msg_t& partitions,
                  const slurm_conf_t& settings, const Config& config) {
    std::vector<Node> all;
    for (const auto& info : std::span(nodes.node_array, nodes.record_count)) {
        all.push_back(node_of(info, settings));
        if (info.name)
            seen.all_nodes.emplace_back(info.name);
        // One that is powered down is silent too, but Slurm wakes it for a job.
        const bool asleep = (info.node_state & (NODE_STATE_POWERED_DOWN | NODE_STATE_POWERING_UP)) != 0;
        if (!asleep && ((info.node_state & NODE_STATE_NO_RESPOND) != 0 ||
                        (info.node_state & NODE_STATE_BASE) == NODE_STATE_UNKNOWN))
            seen.silent.insert(all.back().name);
        if ((info.node_state & (NODE_STATE_POWER_DOWN | NODE_STATE_POWERING_DOWN | NODE_STATE_POWERED_DOWN)) != 0)
            seen.asleep.insert(all.back().name);
        if ((info.node_state & NODE_STATE_COMPLETING) != 0)
            seen.completing.insert(all.back().name);
    }
    const std::span infos(partitions.partition_array, partitions.record_count);
    const auto members = [&](const partition_info_t& info) {
        auto indices = node_indices(info.node_inx);
        std::erase_if(indices, [&](std::size_t index) { return index >= all.size() || all[index].name.empty(); });
        return indices;
    };
    const auto managed = [&](const partition_info_t& info) {
        return config.partitions.empty() || contains(config.partitions, info.name) ||
               contains(config.best_effort_partitions, info.name);
    };

    std::map<std::string, const Node*> by_name;
    for (const auto& info : infos)
        for (const auto index : members(info))
            if (managed(info) && !all[index].gpus.empty())
                by_name[all[index].name] = &all[index];
    auto& cluster = seen.cluster;
    cluster.boot_time = Duration{settings.resume_timeout};
    cluster.has_priorities = text_of(settings.priority_type).ends_with("multifactor");
    cluster.needs_association = (settings.accounting_storage_enforce & enforce_associations) != 0;
    cluster.enforces_limits = (settings.accounting_storage_enforce & enforce_limits) != 0;
    for (const auto& [name, node] : by_name)
        cluster.nodes.push_back(*node);

    for (const auto& info : infos) {
        auto& partition = cluster.partitions.emplace_back(partition_of(info, settings));
        const auto indices = members(info);
        partition.hides_nodes =
            managed(info) && hides_cloud_nodes(settings) && node_indices(info.node_inx).size() > indices.size();
        if (info.resume_timeout < NO_VAL16)
            cluster.boot_time = std::max(cluster.boot_time, Duration{info.resume_timeout});
        if (!indices.empty())
            partition.first_node_memory = all[indices.front()].memory;
        for (const auto index : indices) {
            if (const auto found = cluster.find(all[index].name); found && managed(info)) {
                partition.nodes.push_back(*found);
                cluster.nodes[*found].exclusive_user |= partition.exclusive_user;
            } else {
                ++partition.other_nodes;
                partition.other_memory =
                    std::max(partition.other_memory, static_cast<Megabytes>(nodes.node_array[index].real_memory));
            }
        }
        std::sort(partition.nodes.begin(), partition.nodes.end());
    }
}

int all_cores(const node_info_t& info) { return std::max(1, info.sockets * info.cores); }

std::vector<int> allocated_cpus(const node_info_msg_t& nodes, const Cluster& cluster) {
    std::vector<int> counts(cluster.nodes.size());
    for (const auto& node : std::span(nodes.node_array, nodes.record_count)) {
        const auto index = cluster.find(text_of(node.name));
        if (!index)
            continue;
#if SLURM_SINCE(25, 5)
        const auto cpus = node.alloc_cpus;
#else
        std::uint16_t cpus = 0;
        slurm_get_select_nodeinfo(node.select_nodeinfo, SELECT_NODEDATA_SUBCNT, NODE_STATE_ALLOCATED, &cpus);
#endif
        counts[*index] = cpus;
    }
    return counts;
}

} // namespace gpuresv::slurm
