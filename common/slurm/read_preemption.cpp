// Works out whose jobs Slurm would preempt for whose.
#include "common/slurm/reading.h"

#include <slurm/slurmdb.h>
#include <span>

namespace gpuresv::slurm {
namespace {

// A suspended job keeps its GPUs, so only the other modes make room.
bool frees_gpus(std::uint16_t mode) { return (mode & (PREEMPT_MODE_REQUEUE | PREEMPT_MODE_CANCEL)) != 0; }

// Gives each of the first 32 keys a bit. Jobs of any others are taken not to be preemptable.
template <class Key> std::uint32_t bit_for(const Key& key, std::vector<Key>& keys) {
    if (!contains(keys, key))
        keys.push_back(key);
    const auto index = std::find(keys.begin(), keys.end(), key) - keys.begin();
    return index < 32 ? 1U << index : 0;
}

void read_by_tier(Cluster& cluster, std::span<const partition_info_t> infos, const slurm_conf_t& settings) {
    std::vector<int> tiers;
    for (std::size_t index = 0; index < infos.size(); ++index) {
        auto& lower_one = cluster.partitions[index];
        if (!frees_gpus(infos[index].preempt_mode == NO_VAL16 ? settings.preempt_mode : infos[index].preempt_mode))
            continue;
        const auto is_shared = [&](NodeIndex node) { return std::ranges::binary_search(lower_one.nodes, node); };
        for (auto& higher : cluster.partitions)
            if (higher.priority_tier > lower_one.priority_tier && std::ranges::any_of(higher.nodes, is_shared))
                higher.preemption.preempts |= lower_one.preemption.preemptable =
                    bit_for(lower_one.priority_tier, tiers);
    }
}

void read_by_qos(Cluster& cluster, const QosTable& table, const slurm_conf_t& settings) {
    Names victims;
    for (const auto& [name, qos] : table) {
        for (const auto& victim : qos.preempts) {
            const auto mode = table.at(victim).preempt_mode;
            if (victim != name && frees_gpus(mode != 0 ? mode : settings.preempt_mode))
                cluster.qos_preemption[name].bits.preempts |= cluster.qos_preemption[victim].bits.preemptable =
                    bit_for(victim, victims);
        }
    }
}

std::optional<Duration> seconds_of(std::uint32_t value) {
    return value >= NO_VAL ? std::nullopt : std::optional(Duration{value});
}

} // namespace

void read_preemption(Cluster& cluster, const partition_info_msg_t& partitions, const slurm_conf_t& settings,
                     const QosTable& qos) {
    const auto type = text_of(settings.preempt_type);
    if (type.ends_with("partition_prio"))
        read_by_tier(cluster, {partitions.partition_array, partitions.record_count}, settings);
    else if (type.ends_with("qos"))
        read_by_qos(cluster, qos, settings);
    else
        return;
    cluster.exempt_time = seconds_of(settings.preempt_exempt_time).value_or(0s);
    for (const auto& [name, one] : qos) {
        auto& rule = cluster.qos_preemption[name];
        rule.exempt_time = seconds_of(one.exempt_seconds);
        rule.overrides_partition = (one.flags & QOS_FLAG_OVER_PART_QOS) != 0;
    }
}

} // namespace gpuresv::slurm
