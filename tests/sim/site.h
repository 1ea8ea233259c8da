// The cluster and the settings of one simulation. Each node has GPUs of one class.
#pragma once

#include "common/base/ids.h"
#include "common/model/cluster.h"
#include "common/model/config.h"

namespace gpuresv::sim {

// Monday, 2027-01-04 00:00 UTC.
inline constexpr Time epoch = from_unix(1'799'020'800);

inline constexpr int cores_per_gpu = 4;
inline constexpr Megabytes memory_per_core = 4096;

inline std::string user_name(Uid user) { return "u" + std::to_string(format_as(user)); }

inline bool touches(const Placement& placement, const Names& nodes) {
    return std::any_of(placement.begin(), placement.end(),
                       [&](const Share& share) { return contains(nodes, share.node); });
}

inline Names names_of_nodes(const Cluster& cluster) {
    Names names;
    for (const auto& node : cluster.nodes)
        names.push_back(node.name);
    return names;
}

struct Site {
    Cluster cluster{.partitions = {{.name = "gpu", .is_default = true}}};
    Config config{.zone = Zone()};
    // How long Slurm takes to clear a job off its nodes.
    Duration clean_up{};
    // By user, the most GPUs that Slurm lets their jobs hold at once.
    std::map<Uid, int> gpu_limits;

    const Partition& partition(const std::string& name) const {
        return *std::ranges::find(cluster.partitions, name.empty() ? "gpu" : name, &Partition::name);
    }
    // The first two users own the nodes of a partition that has AllowGroups.
    static Names groups_of(Uid user) { return user == Uid{1} || user == Uid{2} ? Names{"owners"} : Names{}; }
    bool lets_in(Uid user, const Partition& partition, const std::string& node) const {
        return partition.is_open_to(groups_of(user), false) && contains(partition.nodes, cluster.find(node).value());
    }

    void add_nodes(int count, const std::string& gpu_class, int gpus) {
        for (; count > 0; --count) {
            cluster.partitions.front().nodes.push_back(cluster.nodes.size());
            cluster.nodes.push_back({.name = "n" + std::to_string(cluster.nodes.size()),
                                     .gpus = {{gpu_class, gpus}},
                                     .cores = gpus * cores_per_gpu,
                                     .memory = memory_per_core * gpus * cores_per_gpu});
        }
        // A cluster keeps its nodes in order of name, so n10 comes before n2.
        std::sort(cluster.nodes.begin(), cluster.nodes.end(),
                  [](const Node& left, const Node& right) { return left.name < right.name; });
    }
};

} // namespace gpuresv::sim
