// Turns Slurm's nodes, partitions and reservations into gpuresv's.
#pragma once

#include "common/cluster/observation.h"
#include "common/config/config.h"
#include "common/slurm/library.h"

namespace gpuresv::slurm {

void read_cluster(Observation& seen, const node_info_msg_t& nodes, const partition_info_msg_t& partitions,
                  const slurm_conf_t& settings, const Config& config);

void read_reservations(Observation& seen, const reserve_info_msg_t& reservations, const node_info_msg_t& nodes,
                       Time now);

// "0-3,8" as {0, 1, 2, 3, 8}, but no more than `most` numbers.
std::vector<int> expand_ranges(std::string_view ranges, std::size_t most = 4096);

// The indices in one of Slurm's lists of first and last node indices.
std::vector<std::size_t> node_indices(const std::int32_t* pairs);

// By managed node.
std::vector<int> allocated_cpus(const node_info_msg_t& nodes, const Cluster& cluster);

} // namespace gpuresv::slurm
