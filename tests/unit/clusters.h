// The clusters that the unit tests and the fuzzer run against.
#pragma once

#include "common/model/cluster.h"

namespace gpuresv::test {

inline Node node_with(const std::string& name, const GpuCounts& gpus, const Names& features = {}) {
    return {.name = name,
            .gpus = gpus,
            .cores = 16,
            .memory = 16000,
            .features = features,
            .sockets = 2,
            .cores_per_socket = 8,
            .other_gres = {{"nic", 1}}};
}

// All of `nodes` in the default partition, "gpu", beside an unmanaged one, "cpu".
inline Cluster cluster_of(const std::vector<Node>& nodes) {
    Cluster cluster{nodes, {{.name = "gpu", .is_default = true}, {.name = "cpu", .other_nodes = 2}}};
    for (NodeIndex index = 0; index < nodes.size(); ++index)
        cluster.partitions[0].nodes.push_back(index);
    return cluster;
}

inline Cluster small_cluster() {
    return cluster_of({node_with("g1", {{"medium", 4}}, {"a40", "ib"}), node_with("g2", {{"medium", 4}}, {"l40", "ib"}),
                       node_with("h1", {{"large", 2}}, {"h100"})});
}

// 1,200 nodes, which have 8 medium and 2 large GPUs by turns.
inline Cluster large_cluster() {
    std::vector<Node> nodes;
    nodes.reserve(1200);
    for (int number = 1000; number < 2200; ++number)
        nodes.push_back(node_with('n' + std::to_string(number),
                                  {number % 2 == 0 ? GpuCount{"medium", 8} : GpuCount{"large", 2}},
                                  {"ib", "rack" + std::to_string(number % 40)}));
    return cluster_of(nodes);
}

} // namespace gpuresv::test
