#include "common/model/cluster.h"

namespace gpuresv {
namespace {

GpuCounts sum_gpus(const std::vector<Node>& nodes, bool only_up) {
    GpuCounts counts;
    for (const auto& node : nodes)
        for (const auto& entry : node.gpus)
            add_to(counts, entry.gpu_class, node.up || !only_up ? entry.count : 0);
    return counts;
}

} // namespace

Load Node::capacity() const {
    Load load{.cores = cores, .memory = memory};
    for (std::size_t slot = 0; slot < gpus.size(); ++slot)
        load.gpus.at(slot) = gpus[slot].count;
    return load;
}

Load Node::load_of(std::span<const GpuCount> counts, int held_cores, Megabytes held_memory) const {
    Load load{.cores = held_cores, .memory = memory > 0 ? held_memory : 0};
    for (std::size_t slot = 0; slot < gpus.size(); ++slot)
        for (const auto& entry : counts)
            if (entry.gpu_class == gpus[slot].gpu_class)
                load.gpus.at(slot) = entry.count;
    return load;
}

Share Node::share_of(const Load& load) const {
    Share share{.node = name, .cores = load.cores, .memory = load.memory};
    for (std::size_t slot = 0; slot < gpus.size(); ++slot)
        if (load.gpus.at(slot) > 0)
            share.gpus.push_back({gpus[slot].gpu_class, load.gpus.at(slot)});
    return share;
}

Load Node::fair_load(const std::string& gpu_class, int count) const {
    const int all = total_of(gpus);
    const GpuCount counted{gpu_class, count};
    return load_of({&counted, 1}, cores * count / all, memory * count / all);
}

int Node::cores_covering(const Load& load) const {
    const auto for_memory = memory > 0 ? divide_up(load.memory * cores, memory) : 0;
    return std::min(cores, std::max(load.cores, static_cast<int>(for_memory)));
}

std::optional<NodeIndex> Cluster::find(std::string_view node) const {
    const auto found =
        std::lower_bound(nodes.begin(), nodes.end(), node,
                         [](const Node& candidate, std::string_view name) { return candidate.name < name; });
    if (found == nodes.end() || found->name != node)
        return std::nullopt;
    return found - nodes.begin();
}

std::vector<const Partition*> Cluster::managed_partitions(std::string_view names) const {
    std::vector<const Partition*> found;
    for (const auto& name : names.empty() ? Names{""} : split(names, ','))
        for (const auto& partition : partitions)
            if (partition.managed() && (name.empty() ? partition.is_default : partition.name == name) &&
                !contains(found, &partition))
                found.push_back(&partition);
    return found;
}

Tenant Cluster::tenant_in(const Partition& partition, const std::string& qos, Uid user, bool shuts_others_out) const {
    const auto found = qos_preemption.find(qos);
    const bool by_qos = found != qos_preemption.end() && found->second.bits != PreemptionBits{};
    return Tenant::of_job(user, shuts_others_out || partition.exclusive_user,
                          by_qos ? found->second.bits : partition.preemption);
}

Duration Cluster::exempt_time_in(const Partition& partition, const std::string& qos) const {
    const auto rule_of = [&](const std::string& name) {
        return qos_preemption.contains(name) ? qos_preemption.at(name) : QosPreemption{};
    };
    auto first = rule_of(partition.own_qos);
    auto second = rule_of(qos);
    if (second.overrides_partition)
        std::swap(first, second);
    return first.exempt_time.value_or(second.exempt_time.value_or(exempt_time));
}

GpuCounts Cluster::all_gpus() const { return sum_gpus(nodes, false); }
bool Cluster::may_have_unseen_gpus(const std::string& names) const {
    return std::ranges::any_of(partitions, [&](const Partition& partition) {
        return partition.may_have_unseen_gpus() &&
               (names.empty() ? partition.is_default : contains(split(names, ','), partition.name));
    });
}

GpuCounts Cluster::gpus_in_service() const { return sum_gpus(nodes, true); }

Duration Cluster::longest_lease(std::optional<Duration> configured) const {
    Duration longest = 168h;
    for (const auto& partition : partitions)
        if (partition.managed() && partition.max_time < forever)
            longest = std::max(longest, partition.max_time);
    return configured.value_or(longest);
}

Names Cluster::classes() const {
    Names names;
    for (const auto& entry : all_gpus())
        names.push_back(entry.gpu_class);
    std::sort(names.begin(), names.end());
    return names;
}

} // namespace gpuresv
