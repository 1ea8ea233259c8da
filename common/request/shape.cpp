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
    shape.other_gres = other_gres(request.gres, shape.nodes, std::max(1, request.sockets_per_node), shape.tasks_per_node);
}

void set_cpus(Shape& shape, const JobRequest& request) {
    const int named = capped(per_gpu(request.cpus_per_gres));
    const int cpus_per_gpu = named > 0 || request.cpus_per_task > 0 ? named : shape.partition->cpus_per_gpu;
    const int tasks = request.overcommit ? 1 : shape.tasks_per_node;
    shape.cpus_per_node = std::max({times(tasks, std::max(1, request.cpus_per_task)), request.cpus_per_node,
                                    divide_up(request.cpus, shape.nodes), times(cpus_per_gpu, total_of(shape.most))});
    shape.cpus_per_core = request.cpus_per_core;
}

void set_memory(Shape& shape, const JobRequest& request) {
    const auto& partition = *shape.partition;
    const Megabytes gpus = total_of(shape.most);
    if (const auto named = megabytes(per_gpu(request.memory_per_gres)); named > 0) {
        shape.memory_per_node = named * gpus;
    } else if (request.memory_per_node || request.memory_per_cpu > 0) {
        shape.memory_per_node = request.memory_per_node;
        shape.memory_per_cpu = request.memory_per_cpu;
    } else if (partition.memory_per_gpu > 0 && gpus > 0) {
        shape.memory_per_node = partition.memory_per_gpu * gpus;
    } else if (partition.memory_per_node > 0) {
        shape.memory_per_node = partition.memory_per_node;
    } else {
        shape.memory_per_cpu = partition.memory_per_cpu;
    }

    // Slurm meets MaxMemPerCPU by adding CPUs.
    const auto limit = partition.max_memory_per_cpu;
    if (limit > 0 && request.memory_per_node)
        shape.cpus_per_node = std::max(shape.cpus_per_node, divide_up(*request.memory_per_node, limit));
    if (limit > 0 && shape.memory_per_cpu > limit) {
        const auto factor = divide_up(shape.memory_per_cpu, limit);
        shape.cpus_per_node = capped(shape.cpus_per_node * factor);
        shape.memory_per_cpu = divide_up(shape.memory_per_cpu, factor);
    }
}

// From 25.11, Slurm fills every node up to --ntasks-per-node, and so gives GPUs to tasks that do not exist. Such a job
// goes without that bound where the nodes or the number of tasks set it anyway.
bool is_better_left_to_slurm(const JobRequest& request, const std::vector<GpuAsk>& asks, const Shape& shape,
                             const Placement& placement, const Cluster& cluster) {
    const int tasks = task_count(request, asks, shape.nodes);
    const auto has_no_more_gpus = [&](const Share& share) {
        return total_of(cluster.nodes[cluster.find(share.node).value()].gpus) <= total_of(shape.most);
    };
    return asks.size() == 1 && asks.front().per_task > 0 && tasks % shape.nodes != 0 &&
           (tasks - shape.nodes < shape.tasks_per_node ||
            std::all_of(placement.begin(), placement.end(), has_no_more_gpus));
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
    return whole_nodes || all_cores ? std::int64_t{node.cores} * node.cpus_per_core : cpus_per_node;
}

Load Shape::load_on(const Node& node) const {
    const int threads = cpus_per_core > 0 ? std::min(cpus_per_core, node.cpus_per_core) : node.cpus_per_core;
    const int cores = capped(divide_up<std::int64_t>(cpus_per_node, threads));
    // Slurm wants the sockets and cores that a job names to be free, though it may allocate fewer.
    const int named = times(std::max(1, sockets), std::max(1, cores_per_socket));
    Load load{.cores = std::max({cores, named, whole_nodes || all_cores ? node.cores : 0})};
    for (std::size_t slot = 0; slot < node.gpus.size(); ++slot) {
        const auto& there = node.gpus[slot];
        load.gpus.at(slot) = whole_nodes ? there.count : std::min(there.count, count_of(most, there.gpu_class));
    }
    if (node.memory == 0)
        return load;
    if (memory_per_node)
        load.memory = *memory_per_node > 0 ? *memory_per_node : node.memory;
    else if (memory_per_cpu > 0)
        load.memory = memory_per_cpu * (whole_nodes ? load.cores : cores) * threads;
    else
        load.memory = std::min(node.memory * load.gpu_total() / total_of(node.gpus),
                               partition->max_memory_per_node > 0 ? partition->max_memory_per_node : node.memory);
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
                .all_cores = request.shuts_others_out,
                .tasks_per_node = request.tasks_per_node > 0 ? std::min(request.tasks_per_node, tasks - nodes + 1)
                                                             : divide_up(tasks, nodes)};
    if (asks.empty() && !shape.whole_nodes)
        return std::nullopt;
    for (const auto& ask : asks)
        if (!add_gpus(shape, request, ask, tasks))
            return std::nullopt;
    set_hardware(shape, request);
    set_cpus(shape, request);
    set_memory(shape, request);
    return shape;
}

JobRequest pinned_to(JobRequest request, const Shape& shape, const Placement& placement, const Cluster& cluster) {
    const auto asks = gpu_asks(request);
    // A list of just these nodes stays. From 24.11, Slurm refuses any other for --distribution=arbitrary.
    if (const auto nodes = nodes_of(placement); nodes != request.nodelist.names)
        request.nodelist.text = join(nodes, ",");
    request.min_nodes = request.max_nodes = shape.nodes;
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
    if (shape.nodes > 1 && request.tasks_per_node == 0 && shape.tasks_per_node > 1 &&
        !is_better_left_to_slurm(request, asks, shape, placement, cluster))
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
