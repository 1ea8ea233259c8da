#include "common/request/shape.h"

namespace gpuresv {
namespace {

int times(int left, int right) { return capped(std::int64_t{left} * right); }

int fixed_per_node(const JobRequest& request, const GpuAsk& ask) {
    return ask.per_node > 0 ? ask.per_node : times(ask.per_socket, std::max(1, request.sockets_per_node));
}

int task_count(const JobRequest& request, const std::vector<GpuAsk>& asks, int nodes) {
    const auto ask = asks.empty() ? GpuAsk{} : asks.front();
    const int gpus = ask.per_job > 0 ? ask.per_job : times(fixed_per_node(request, ask), nodes);
    if (request.tasks_per_gpu > 0 && gpus > 0)
        return times(gpus, request.tasks_per_gpu);
    if (request.tasks > 0)
        return request.tasks;
    if (ask.per_task > 0 && gpus > 0)
        return divide_up(gpus, ask.per_task);
    return times(nodes, std::max(1, request.tasks_per_node));
}

bool add_gpus(Shape& shape, const JobRequest& request, const GpuAsk& ask, int tasks) {
    int each = fixed_per_node(request, ask);
    int total = times(each, shape.nodes);
    int most = each;
    if (each > 0) {
        if (ask.per_job > 0 && ask.per_job != total)
            return false;
    } else if (ask.per_task > 0) {
        most = each = times(ask.per_task, shape.tasks_per_node);
        total = times(ask.per_task, tasks);
    } else {
        if (ask.per_job < shape.nodes)
            return false;
        total = ask.per_job;
        each = divide_up(total, shape.nodes);
        most = total % shape.nodes == 0 ? each : total - (shape.nodes - 1);
    }
    const auto& gpu_class = ask.gpu_class.empty() ? shape.gpu_class : ask.gpu_class;
    shape.least.push_back({gpu_class, each});
    shape.most.push_back({gpu_class, most});
    shape.total.push_back({gpu_class, total});
    return true;
}

void set_hardware(Shape& shape, const JobRequest& request) {
    const bool spreads = request.tasks_per_socket > 0 && !request.overcommit;
    shape.sockets =
        std::max(request.sockets_per_node, spreads ? divide_up(shape.tasks_per_node, request.tasks_per_socket) : 0);
    shape.cores_per_socket = request.cores_per_socket;
    shape.threads_per_core = request.threads_per_core;
    shape.temporary_disk = request.temporary_disk;
    shape.other_gres =
        other_gres(request.gres, shape.nodes, std::max(1, request.sockets_per_node), shape.tasks_per_node);
}

// Slurm meets MaxMemPerCPU by adding CPUs. It does so for DefMemPerCPU and DefMemPerNode too, and before memory for
// each GPU replaces them. Returns the factor by which the CPUs of each task grow.
int set_memory(Shape& shape, const JobRequest& request) {
    const auto& partition = *shape.partition;
    const bool sized = request.memory_per_node || request.memory_per_cpu > 0;
    if (sized) {
        shape.memory_per_node = request.memory_per_node;
        shape.memory_per_cpu = request.memory_per_cpu;
    } else if (partition.memory_per_node > 0) {
        shape.memory_per_node = partition.memory_per_node;
    } else {
        shape.memory_per_cpu = partition.memory_per_cpu;
    }
    if (!shape.most.empty()) {
        const auto named = megabytes(per_gpu(request.memory_per_gres));
        shape.free_memory_per_gpu = named > 0 ? named : partition.memory_per_gpu;
        shape.memory_per_gpu = sized ? 0 : shape.free_memory_per_gpu;
    }

    const auto limit = partition.max_memory_per_cpu;
    if (limit == 0 || shape.memory_per_cpu <= limit)
        return 1;
    const auto factor = divide_up(shape.memory_per_cpu, limit);
    shape.memory_per_cpu = divide_up(shape.memory_per_cpu, factor);
    return capped(factor);
}

// The CPUs that Slurm gives a job on each node so that `memory` there meets MaxMemPerCPU.
int cpus_for_memory(const Shape& shape, Megabytes memory) {
    const auto& partition = *shape.partition;
    if (partition.max_memory_per_cpu == 0)
        return 0;
    const int cpus = capped(divide_up(memory > 0 ? memory : partition.first_node_memory, partition.max_memory_per_cpu));
    return partition.widens_tasks_evenly ? times(divide_up(cpus, shape.tasks_per_node), shape.tasks_per_node) : cpus;
}

// The same for the amount that the job names, or that the defaults give it on each node. Without DefMemPerCPU and
// DefMemPerNode, a job with memory for each GPU seems to Slurm to want all of the node's.
int cpus_for_memory(const Shape& shape) {
    const bool seems_unsized =
        shape.memory_per_gpu > 0 && shape.memory_per_cpu == 0 && !shape.partition->no_memory_per_cpu;
    return shape.memory_per_node || seems_unsized ? cpus_for_memory(shape, shape.memory_per_node.value_or(0)) : 0;
}

void set_cpus(Shape& shape, const JobRequest& request, const std::vector<GpuAsk>& asks, int factor) {
    const auto& partition = *shape.partition;
    const int named = capped(per_gpu(request.cpus_per_gres));
    const int cpus_per_gpu = named > 0 || request.cpus_per_task > 0 ? named : partition.cpus_per_gpu;
    const int gpus_per_task = asks.empty() ? 0 : asks.front().per_task;
    shape.overcommit = request.overcommit;
    shape.cpus_per_task =
        std::max(times(std::max(1, request.cpus_per_task), factor), times(cpus_per_gpu, gpus_per_task));
    shape.cpus_per_node = std::max({times(shape.overcommit ? 1 : shape.tasks_per_node, shape.cpus_per_task),
                                    request.cpus_per_node, divide_up(request.cpus, shape.nodes),
                                    times(cpus_per_gpu, total_of(shape.most)), cpus_for_memory(shape)});

    shape.cpus_per_core = request.cpus_per_core;
    // Under CR_ONE_TASK_PER_CORE, CPUs that come with a node's GPUs fill every thread, whatever the tasks are.
    const bool cpus_follow_gpus =
        cpus_per_gpu > 0 && !asks.empty() && (gpus_per_task == 0 || request.tasks_per_node > 0);
    if (!partition.one_task_per_core)
        shape.tasks_per_core = request.tasks_per_core;
    else if (!cpus_follow_gpus || shape.cpus_per_task > 1)
        shape.tasks_per_core = std::max(1, request.tasks_per_core);
}

// The cores that Slurm allocates for `cpus` of a job that may use `threads` of each core.
int cores_for(const Shape& shape, const Node& node, std::int64_t cpus, int threads) {
    if (shape.tasks_per_core > 0)
        threads = std::min(threads, times(shape.tasks_per_core, shape.cpus_per_task));
    int cores = capped(divide_up<std::int64_t>(cpus, threads));
    if (shape.tasks_per_core == 1 && !shape.overcommit)
        cores = std::max(cores, times(shape.tasks_per_node, divide_up(shape.cpus_per_task, threads)));
    if (!shape.partition->whole_sockets || cores > node.cores || node.cores_per_socket <= 0)
        return cores;
    // Slurm deals the tasks out over all sockets that are free.
    const int spread = std::min({node.sockets, cores, capped(divide_up<std::int64_t>(cpus, shape.cpus_per_task))});
    const int sockets = std::max({shape.sockets, spread, divide_up(cores, node.cores_per_socket)});
    return std::min(node.cores, times(sockets, node.cores_per_socket));
}

// What a job gets that has no memory size: the part of the node's memory that goes with its GPUs.
Megabytes memory_with_gpus(const Partition& partition, const Node& node, int gpus) {
    return std::min(node.memory * gpus / total_of(node.gpus),
                    partition.max_memory_per_node > 0 ? partition.max_memory_per_node : node.memory);
}

// Slurm compares memory for each CPU with MaxMemPerNode only as far as a job says how many tasks share a node.
bool passes_only_without_node_count(const JobRequest& request, const Shape& shape) {
    const auto limit = shape.partition->max_memory_per_node;
    return request.max_nodes == 0 && limit > 0 &&
           shape.memory_per_cpu * times(shape.tasks_per_node, shape.cpus_per_task) > limit;
}

// Slurm takes --ntasks-per-node for the tasks of every node. Where they do not divide evenly, 22.05 then tells the
// script of tasks that do not exist, and from 25.11 these get GPUs. Such a job goes without that bound where the nodes
// or the number of tasks set it anyway.
bool is_better_left_to_slurm(const JobRequest& request, const std::vector<GpuAsk>& asks, const Shape& shape,
                             const Placement& placement, const Cluster& cluster) {
    const int tasks = task_count(request, asks, shape.nodes);
    const auto has_no_more_gpus = [&](const Share& share) {
        return total_of(cluster.nodes[cluster.find(share.node).value()].gpus) <= total_of(shape.most);
    };
    return tasks % shape.nodes != 0 && (tasks - shape.nodes < shape.tasks_per_node ||
                                        (asks.size() == 1 && asks.front().per_task > 0 &&
                                         std::all_of(placement.begin(), placement.end(), has_no_more_gpus)));
}

// Once a job is kept to one node, Slurm 22.05 gives it the CPUs that MaxMemPerCPU adds only if it has
// --ntasks-per-node.
bool would_lose_cpus_for_memory(const JobRequest& request, const Shape& shape) {
    return request.max_nodes == 0 && request.tasks_per_gpu == 0 && !shape.overcommit &&
           cpus_for_memory(shape) / shape.cpus_per_task > shape.tasks_per_node;
}

} // namespace

bool Shape::has_gpus(const Node& node) const {
    return count_of(node.gpus, gpu_class) > 0 && std::all_of(least.begin(), least.end(), [&](const GpuCount& wanted) {
               return count_of(node.gpus, wanted.gpu_class) >= wanted.count;
           });
}

bool Shape::fits(const Node& node) const {
    if (!has_gpus(node) || sockets > node.sockets || cores_per_socket > node.cores_per_socket ||
        threads_per_core > node.cpus_per_core || temporary_disk > node.temporary_disk)
        return false;
    for (const auto& [name, count] : other_gres)
        if (count > count_of(node.other_gres, name))
            return false;
    return load_on(node).fits(node.capacity()) && partition->allows_cpus(cpus_on(node));
}

std::int64_t Shape::cpus_on(const Node& node) const {
    return whole_nodes ? std::int64_t{node.cores} * node.cpus_per_core : cpus_per_node;
}

Megabytes Shape::least_memory() const {
    return memory_per_gpu > 0 ? memory_per_gpu * capped(total_of(least))
                              : memory_per_node.value_or(memory_per_cpu * cpus_per_node);
}

Load Shape::load_on(const Node& node) const {
    Load load;
    for (std::size_t slot = 0; slot < node.gpus.size(); ++slot) {
        const auto& there = node.gpus[slot];
        load.gpus.at(slot) = whole_nodes ? there.count : std::min(there.count, count_of(most, there.gpu_class));
    }
    const int gpus = capped(load.gpu_total());
    const auto share = lacks_memory_size() ? memory_with_gpus(*partition, node, gpus) : 0;
    const int threads = cpus_per_core > 0 ? std::min(cpus_per_core, node.cpus_per_core) : node.cpus_per_core;
    const int cores = cores_for(
        *this, node, std::max<std::int64_t>(cpus_per_node, share > 0 ? cpus_for_memory(*this, share) : 0), threads);
    // Slurm wants the sockets and cores that a job names to be free, though it may allocate fewer.
    const int named = times(std::max(1, sockets), std::max(1, cores_per_socket));
    load.cores = std::max({cores, named, whole_nodes ? node.cores : 0});
    if (node.memory == 0)
        return load;
    if (memory_per_gpu > 0)
        load.memory = memory_per_gpu * gpus;
    else if (memory_per_node)
        load.memory = *memory_per_node > 0 ? *memory_per_node : node.memory;
    else if (memory_per_cpu > 0)
        load.memory = memory_per_cpu * times(whole_nodes ? load.cores : cores, threads);
    else
        load.memory = share;
    load.memory = std::max(load.memory, free_memory_per_gpu * capped(total_of(least)));
    return load;
}

std::optional<Shape> shape_of(const JobRequest& request, const std::vector<GpuAsk>& asks, const Partition& partition,
                              const std::string& gpu_class, int nodes) {
    const int tasks = task_count(request, asks, nodes);
    if (tasks < nodes || (request.tasks_per_node > 0 && times(request.tasks_per_node, nodes) < tasks))
        return std::nullopt;
    Shape shape{.partition = &partition,
                .nodes = nodes,
                .gpu_class = gpu_class,
                .whole_nodes = request.exclusive || partition.exclusive,
                .tasks_per_node = request.tasks_per_node > 0 ? std::min(request.tasks_per_node, tasks - nodes + 1)
                                                             : divide_up(tasks, nodes)};
    if (asks.empty() && !shape.whole_nodes)
        return std::nullopt;
    for (const auto& ask : asks)
        if (!add_gpus(shape, request, ask, tasks))
            return std::nullopt;
    set_hardware(shape, request);
    set_cpus(shape, request, asks, set_memory(shape, request));
    return shape;
}

JobRequest pinned_to(JobRequest request, const Shape& shape, const Placement& placement, const Cluster& cluster) {
    const auto asks = gpu_asks(request);
    // A list of just these nodes stays. From 24.11, Slurm refuses any other for --distribution=arbitrary.
    if (const auto nodes = nodes_of(placement); nodes != request.nodelist.names)
        request.nodelist.text = join(nodes, ",");
    const bool loses_cpus = would_lose_cpus_for_memory(request, shape);
    request.min_nodes = shape.nodes;
    if (!passes_only_without_node_count(request, shape))
        request.max_nodes = shape.nodes;
    // Slurm gives required nodes no more CPUs than this in all, and it was counted for the fewest nodes.
    if (!request.overcommit)
        request.cpus =
            std::max(request.cpus, times(task_count(request, asks, shape.nodes), std::max(1, request.cpus_per_task)));
    if (request.partition.find(',') != std::string::npos)
        request.partition = shape.partition->name;
    // Slurm cannot count features over required nodes, and these nodes meet the counts.
    if (request.constraint.find('*') != std::string::npos)
        request.constraint.clear();
    // Backfill would cut the limit down towards it.
    request.time_min.reset();
    if (shape.lowered_limit)
        request.time_limit = shape.lowered_limit;

    auto& gres = request.gres;
    if (request.tasks_per_node == 0 && shape.tasks_per_node > 1 &&
        (shape.nodes > 1 ? !is_better_left_to_slurm(request, asks, shape, placement, cluster) : loses_cpus))
        request.tasks_per_node = shape.tasks_per_node;
    for (const auto& ask : asks) {
        if (shape.nodes == 1 || gres.per_job.empty() || ask.per_job == 0 || ask.per_job % shape.nodes != 0 ||
            ask.per_task > 0 || ask.per_socket > 0)
            continue;
        if (ask.per_node == 0)
            gres.per_node = with_gpus(gres.per_node, gres.per_job, ask.gpu_class, ask.per_job / shape.nodes);
        // Given both, Slurm counts every free GPU of the first node towards the total, and then finds no fit.
        gres.per_job = without_gpus(gres.per_job, ask.gpu_class);
    }

    Megabytes memory = 0;
    bool mixed = false;
    for (const auto& share : placement) {
        memory = memory == 0 ? share.memory : std::min(memory, share.memory);
        mixed = mixed || cluster.nodes[cluster.find(share.node).value()].gpus.size() > 1;
    }
    if (shape.lacks_memory_size() && memory > 0)
        request.memory_per_node = memory;
    if (mixed && !shape.whole_nodes && asks.size() == 1)
        for (auto* list : {&gres.per_job, &gres.per_node, &gres.per_socket, &gres.per_task})
            *list = with_gpu_type(*list, shape.gpu_class);
    return request;
}

} // namespace gpuresv
