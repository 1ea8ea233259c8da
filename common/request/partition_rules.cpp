#include "common/request/partition_rules.h"

namespace gpuresv {
namespace {

bool is_open_to(const Partition& partition, const Submitter& submitter) {
    const auto is_allowed = [&](const std::string& group) { return contains(partition.groups, group); };
    return submitter.super_user ||
           (!partition.root_only &&
            (partition.groups.empty() || std::any_of(submitter.groups.begin(), submitter.groups.end(), is_allowed)));
}

std::string_view bar_of(const Partition& partition, const JobRequest& request, const Submitter& submitter,
                        Duration longest) {
    if (partition.needs_reservation || !is_open_to(partition, submitter))
        return "PartitionConfig";
    if (!partition.accounts.admits(submitter.account))
        return "AccountNotAllowed";
    // Without accounting, Slurm ignores these two lists.
    if (!submitter.qos.empty() && !partition.qos.admits(submitter.qos))
        return "QOSNotAllowed";
    if (request.time_min.value_or(request.time_limit.value_or(0s)) > longest)
        return "PartitionTimeLimit";
    if (partition.max_memory_per_node > 0 && request.memory_per_node > partition.max_memory_per_node)
        return "MaxMemPerLimit";
    return "";
}

} // namespace

Allowance allowance_of(const Partition& partition, const JobRequest& request, const Submitter& submitter) {
    const auto longest = submitter.any_time || request.time_by_operator ? forever : partition.max_time;
    return {.bar = bar_of(partition, request, submitter, longest),
            .fewest_nodes = submitter.fewer_nodes ? 1 : std::max(1, partition.min_nodes),
            .most_nodes = submitter.more_nodes || partition.max_nodes == 0 ? largest_count : partition.max_nodes,
            .longest = longest};
}

} // namespace gpuresv
