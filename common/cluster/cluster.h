// The nodes and partitions that gpuresv manages.
#pragma once

#include "common/base/text.h"
#include "common/base/time.h"
#include "common/cluster/resources.h"

#include <optional>

namespace gpuresv {

// The class of GPUs that have no type.
inline const std::string untyped_class = "gpu";

using NodeIndex = std::size_t;

struct Node {
    std::string name;
    GpuCounts gpus;
    // What Slurm can allocate. Memory is 0 where Slurm does not count it.
    int cores = 0;
    Megabytes memory = 0;
    int cpus_per_core = 1;
    Names features;
    bool up = true;

    Load capacity() const;
    // Leaves out classes that the node does not have.
    Load load_of(const Share& share) const;
    Share share_of(const Load& load) const;
    // `count` GPUs with their part of the cores and memory.
    Load fair_load(const std::string& gpu_class, int count) const;
    // The cores that keep a load's cores and memory from other jobs, which get memory only with cores.
    int cores_covering(const Load& load) const;

    bool operator==(const Node&) const = default;
    static void fields(auto& self, auto&& field) {
        field("name", self.name);
        field("gpus", self.gpus);
        field("cores", self.cores);
        field("memory", self.memory);
        field("cpus_per_core", self.cpus_per_core);
        field("features", self.features);
        field("up", self.up);
    }
};

struct Partition {
    std::string name;
    // Its managed nodes, in ascending order. Empty if gpuresv leaves the partition alone.
    std::vector<NodeIndex> nodes;
    // Its nodes without managed GPUs, and the most memory that one of them has.
    int other_nodes = 0;
    Megabytes other_memory = 0;
    bool is_default = false;
    bool exclusive = false;
    std::optional<Duration> default_time;
    Duration max_time = forever;
    // 0 where not set.
    Megabytes memory_per_cpu = 0;
    Megabytes memory_per_node = 0;
    Megabytes memory_per_gpu = 0;
    Megabytes max_memory_per_cpu = 0;
    int cpus_per_gpu = 0;
    int min_nodes = 0;
    int max_nodes = 0;
    bool starts_jobs = true;

    bool managed() const { return !nodes.empty(); }

    bool operator==(const Partition&) const = default;
    static void fields(auto& self, auto&& field) {
        field("name", self.name);
        field("nodes", self.nodes);
        field("other_nodes", self.other_nodes);
        field("other_memory", self.other_memory);
        field("is_default", self.is_default);
        field("exclusive", self.exclusive);
        field("default_time", self.default_time);
        field("max_time", self.max_time);
        field("memory_per_cpu", self.memory_per_cpu);
        field("memory_per_node", self.memory_per_node);
        field("memory_per_gpu", self.memory_per_gpu);
        field("max_memory_per_cpu", self.max_memory_per_cpu);
        field("cpus_per_gpu", self.cpus_per_gpu);
        field("min_nodes", self.min_nodes);
        field("max_nodes", self.max_nodes);
        field("starts_jobs", self.starts_jobs);
    }
};

struct Cluster {
    // The GPU nodes of the managed partitions, sorted by name.
    std::vector<Node> nodes;
    std::vector<Partition> partitions;

    std::optional<NodeIndex> find(std::string_view node) const;
    // The managed ones among a job's comma-separated partitions; "" is the default partition.
    std::vector<const Partition*> managed_partitions(std::string_view names) const;
    GpuCounts all_gpus() const;
    GpuCounts gpus_in_service() const;
    Names classes() const;

    bool operator==(const Cluster&) const = default;
    static void fields(auto& self, auto&& field) {
        field("nodes", self.nodes);
        field("partitions", self.partitions);
    }
};

} // namespace gpuresv
