// Which nodes Slurm lets one job span, as topology.conf and the order of slurm.conf's nodes have it.
#pragma once

#include <cstddef>
#include <vector>

namespace gpuresv {

// A switch of topology/tree, or a block of topology/block.
struct Switch {
    // 0 for a leaf or a base block.
    int level = 0;
    // The nodes in a block of its level, and of the level below. Slurm keeps a job to the smallest size that could hold
    // it, and to the fewest blocks of the size below. Both are 0 for a switch.
    int block_size = 0;
    int inner_block_size = 0;

    bool operator==(const Switch&) const = default;
};

struct Topology {
    struct Location {
        // In Slurm's table of all nodes, by which --contiguous counts.
        std::size_t position = 0;
        // Those above the node, as indices of `switches`, in ascending order.
        std::vector<std::size_t> switches;

        bool operator==(const Location&) const = default;
    };

    // By level. Empty if any nodes will do.
    std::vector<Switch> switches;
    // By managed node. Empty where the topology is not known, as in the job_submit plugin.
    std::vector<Location> nodes;

    bool operator==(const Topology&) const = default;
};

} // namespace gpuresv
