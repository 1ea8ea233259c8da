// Turns Slurm's nodes and partitions into gpuresv's.
#pragma once

#include "common/cluster/observation.h"
#include "common/config/config.h"
#include "common/slurm/library.h"

namespace gpuresv::slurm {

void read_cluster(Observation& seen, const node_info_msg_t& nodes, const partition_info_msg_t& partitions,
                  const slurm_conf_t& settings, const Config& config);

// Also those that are set aside for the system.
int all_cores(const node_info_t& info);

// By managed node.
std::vector<int> allocated_cpus(const node_info_msg_t& nodes, const Cluster& cluster);

} // namespace gpuresv::slurm
