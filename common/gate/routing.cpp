#include "common/gate/routing.h"

#include "common/base/refusal.h"
#include "common/request/constraint.h"
#include "common/request/gres.h"

namespace gpuresv {
namespace {

using Partitions = std::vector<const Partition*>;

// The managed nodes that Slurm could give the job.
std::vector<const Node*> reachable(const JobRequest& request, const Cluster& cluster, const Partitions& partitions) {
    Constraint constraint;
    try {
        constraint = Constraint(request.constraint);
    } catch (const Refusal&) {
        // Slurm may know syntax that gpuresv does not, so every node counts.
    }
    const bool only_listed = !request.nodelist.names.empty() && request.max_nodes > 0 &&
                             std::ssize(request.nodelist.names) >= request.max_nodes;
    std::vector<const Node*> nodes;
    for (const auto* partition : partitions) {
        for (const auto index : partition->nodes) {
            const auto& node = cluster.nodes[index];
            if (!request.exclude.has(node.name) && (!only_listed || request.nodelist.has(node.name)) &&
                constraint.allows(node.features))
                nodes.push_back(&node);
        }
    }
    return nodes;
}

// Whether the job would run on these nodes alone, with its CPUs spread evenly over as few as it allows.
bool can_hold(const std::vector<const Node*>& nodes, const JobRequest& request, const Partition& partition) {
    const int count = std::max(1, request.min_nodes);
    const auto cpus = std::max<std::int64_t>(
        {request.cpus_per_node, divide_up(request.cpus, count),
         std::int64_t{std::max(1, request.cpus_per_task)} * std::max(1, request.tasks_per_node)});
    const auto memory = request.memory_per_node.value_or(
        std::max(partition.memory_per_node, capped(cpus) * std::max(request.memory_per_cpu, partition.memory_per_cpu)));
    return std::count_if(nodes.begin(), nodes.end(), [&](const Node* node) {
               return node->up && std::int64_t{node->cores} * node->cpus_per_core >= cpus && node->memory >= memory;
           }) >= count;
}

// The request with the nodes in `avoided` excluded, if its partitions have others that it could use instead: nodes that
// are not managed, or those in `allowed`.
std::optional<JobRequest> steered_away(JobRequest request, const Partitions& partitions,
                                       const std::vector<const Node*>& avoided,
                                       const std::vector<const Node*>& allowed = {}) {
    const auto has_others = [&](const Partition* partition) {
        const auto memory =
            request.memory_per_node.value_or(request.memory_per_cpu * std::max(1, request.cpus_per_task));
        return partition->other_nodes >= std::max(1, request.min_nodes) && partition->other_memory >= memory;
    };
    const auto listed = [&](const Node* node) { return request.nodelist.has(node->name); };
    const bool has_unmanaged =
        request.constraint.empty() && std::any_of(partitions.begin(), partitions.end(), has_others);
    const bool has_managed = (partitions.size() == 1 || request.min_nodes <= 1) &&
                             request.constraint.find_first_of("*[") == std::string::npos &&
                             can_hold(allowed, request, *partitions.front());
    if (!(has_unmanaged || has_managed) || std::any_of(avoided.begin(), avoided.end(), listed))
        return std::nullopt;
    for (const auto* node : avoided)
        request.exclude.text += (request.exclude.text.empty() ? "" : ",") + node->name;
    return request;
}

// Where a job names its tasks, later releases of Slurm give it their CPUs and no more, whatever its minimum is.
void widen_tasks_to_minimum(JobRequest& request, int all_cpus) {
    const int together =
        request.tasks_per_node > 0 ? request.tasks_per_node : request.tasks / std::max(1, request.min_nodes);
    const int task_cpus = std::max(1, request.cpus_per_task);
    const int widened = together > 0 ? divide_up(request.cpus_per_node, together) : 0;
    if (widened <= task_cpus || widened > all_cpus / together)
        return;
    request.cpus = capped(std::int64_t{divide_up(request.cpus, task_cpus)} * widened);
    request.cpus_per_task = widened;
}

// Adds CPUs until they cover the memory, as Slurm's MaxMemPerCPU does.
JobRequest with_cores_for_memory(JobRequest request, const Partition& partition,
                                 const std::vector<const Node*>& managed) {
    const bool sized = request.memory_per_node || request.memory_per_cpu > 0;
    const auto per_node = sized || partition.memory_per_node == 0 ? request.memory_per_node : partition.memory_per_node;
    const auto per_cpu = sized ? request.memory_per_cpu : partition.memory_per_cpu;
    Megabytes share = 0;
    int all_cpus = largest_count;
    for (const auto* node : managed) {
        if (node->memory == 0 || node->memory < per_node.value_or(0))
            continue;
        const int cpus = node->cores * node->cpus_per_core;
        share = std::max<Megabytes>(1, share == 0 ? node->memory / cpus : std::min(share, node->memory / cpus));
        all_cpus = std::min(all_cpus, cpus);
    }
    if (share == 0)
        return request;

    const int task_cpus = std::max(1, request.cpus_per_task);
    if (per_node || request.shuts_others_out) {
        const bool all = request.shuts_others_out || per_node == 0;
        const auto needed = all ? all_cpus : std::min<Megabytes>(all_cpus, divide_up(per_node.value_or(0), share));
        const auto for_tasks = std::max<std::int64_t>(std::int64_t{task_cpus} * std::max(1, request.tasks_per_node),
                                                      request.max_nodes == 1 ? request.cpus : 0);
        // With --overcommit a job gets one task's CPUs on each node, whatever else it asks for.
        if (request.overcommit && needed > task_cpus) {
            request.cpus_per_node = request.cpus_per_task = static_cast<int>(needed);
        } else if (!request.overcommit && needed > for_tasks) {
            request.cpus_per_node = std::max(request.cpus_per_node, static_cast<int>(needed));
            widen_tasks_to_minimum(request, all_cpus);
        }
    } else if (per_cpu == 0) {
        request.memory_per_cpu = share;
    } else if (per_cpu > share && per_cpu <= share * all_cpus / task_cpus) {
        const auto task_memory = per_cpu * task_cpus;
        const auto widened = static_cast<int>(divide_up(task_memory, share));
        const std::int64_t tasks = divide_up(request.cpus, task_cpus);
        const std::int64_t together = request.max_nodes == 1 ? tasks : request.tasks_per_node;
        // Rounding up for each task can outgrow a node that rounding up once would fit.
        if (together * widened > all_cpus && together * task_memory <= share * all_cpus) {
            request.memory_per_node = together * task_memory;
            request.memory_per_cpu = 0;
            request.cpus_per_node =
                std::max(request.cpus_per_node, static_cast<int>(divide_up(together * task_memory, share)));
            return request;
        }
        request.cpus_per_task = widened;
        request.cpus = capped(tasks * widened);
        request.cpus_per_node = std::max(request.cpus_per_node, widened);
        request.memory_per_cpu = divide_up<Megabytes>(task_memory, widened);
    }
    return request;
}

} // namespace

bool names_gpus(const JobRequest& request) { return !gpu_asks(request).empty() || !gpu_sharing(request).empty(); }

bool knows_partitions(const Cluster& cluster, const JobRequest& request) {
    const auto names = split(request.partition, ',');
    return !cluster.may_have_unseen_gpus(request.partition) &&
           std::all_of(names.begin(), names.end(), [&](const std::string& name) {
               return std::any_of(cluster.partitions.begin(), cluster.partitions.end(),
                                  [&](const Partition& partition) { return partition.name == name; });
           });
}

std::optional<JobRequest> ungated(const JobRequest& request, const Cluster* cluster, const IsBooked& is_booked) {
    const auto partitions = cluster ? cluster->managed_partitions(request.partition) : Partitions{};
    if (names_gpus(request))
        return cluster && partitions.empty() && knows_partitions(*cluster, request) ? std::optional(request)
                                                                                    : std::nullopt;
    const auto managed = cluster ? reachable(request, *cluster, partitions) : std::vector<const Node*>{};
    if (managed.empty())
        return request;
    // Slurm gives such a job every GPU of its nodes, asked for or not.
    if (request.exclusive || std::any_of(partitions.begin(), partitions.end(),
                                         [](const Partition* partition) { return partition->exclusive; }))
        return steered_away(request, partitions, managed);
    if (with_cores_for_memory(request, *partitions.front(), managed) == request)
        return request;
    std::vector<const Node*> booked;
    std::vector<const Node*> unbooked;
    for (const auto* node : managed)
        (is_booked(*node) ? booked : unbooked).push_back(node);
    const auto confined = with_cores_for_memory(request, *partitions.front(), booked);
    return confined == request ? request : steered_away(request, partitions, booked, unbooked).value_or(confined);
}

} // namespace gpuresv
