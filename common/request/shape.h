// One way to run a job: a partition, a class and a node count, and from those what it takes of each node.
#pragma once

#include "common/model/cluster.h"
#include "common/request/gres.h"

namespace gpuresv {

struct Shape {
    const Partition* partition = nullptr;
    int nodes = 1;
    // The class that an untyped request, or a whole-node job, is given; else the first that it names.
    std::string gpu_class;
    // On each node. `most` is higher where Slurm may spread the GPUs unevenly.
    GpuCounts least;
    GpuCounts most;
    GpuCounts total;
    bool whole_nodes = false;
    int tasks_per_node = 1;
    std::int64_t cpus_per_node = 1;
    // With what DefCpuPerGPU and MaxMemPerCPU add.
    int cpus_per_task = 1;
    // 0 if it uses every thread of a core.
    int cpus_per_core = 0;
    // 0 if there is no limit.
    int tasks_per_core = 0;
    bool overcommit = false;
    // One of these three is allocated: the first that is set.
    Megabytes memory_per_gpu = 0;
    std::optional<Megabytes> memory_per_node;
    Megabytes memory_per_cpu = 0;
    // Slurm wants this much free for each GPU, also where it allocates less.
    Megabytes free_memory_per_gpu = 0;
    // What each node must have. 0 where the job does not care.
    int sockets = 0;
    int cores_per_socket = 0;
    int threads_per_core = 0;
    Megabytes temporary_disk = 0;
    GresCounts other_gres;
    // The partition's MaxTime, where that replaces the job's own limit.
    std::optional<Duration> lowered_limit;

    // The most that Slurm may allocate on `node`, which can be more than the node has.
    Load load_on(const Node& node) const;
    // As the partition's MaxCPUsPerNode counts them.
    std::int64_t cpus_on(const Node& node) const;
    // The least that it needs of any node.
    Megabytes least_memory() const;
    bool has_gpus(const Node& node) const;
    bool fits(const Node& node) const;
    // Neither the job nor Slurm's defaults name an amount, so that Slurm would hand out all of the node's memory.
    bool lacks_memory_size() const { return memory_per_gpu == 0 && !memory_per_node && memory_per_cpu == 0; }
};

// Nothing if the request cannot be laid out on that many nodes.
std::optional<Shape> shape_of(const JobRequest& request, const std::vector<GpuAsk>& asks, const Partition& partition,
                              const std::string& gpu_class, int nodes);

// The request, narrowed so that Slurm can allocate nothing but `placement`.
JobRequest pinned_to(JobRequest request, const Shape& shape, const Placement& placement, const Cluster& cluster);

// How many of the listed nodes the job must have. A list of more nodes than it may have is a choice among them.
inline int required_nodes(const JobRequest& request) {
    const auto listed = static_cast<int>(request.nodelist.names.size());
    return request.max_nodes > 0 && listed > request.max_nodes ? 0 : listed;
}

} // namespace gpuresv
