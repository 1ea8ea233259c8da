// What a partition allows a job, by the rules that Slurm applies when it starts one.
#pragma once

#include "common/cluster/cluster.h"
#include "common/request/gres.h"

namespace gpuresv {

struct Allowance {
    // Slurm's word for why the partition never starts the job as things are set, or "". Being down is not among them.
    std::string_view bar;
    int fewest_nodes = 1;
    int most_nodes = largest_count;
    Duration longest = forever;
};

Allowance allowance_of(const Partition& partition, const JobRequest& request, const Submitter& submitter);

} // namespace gpuresv
