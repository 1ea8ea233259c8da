// Turns Slurm's jobs into gpuresv's.
#pragma once

#include "common/cluster/observation.h"
#include "common/slurm/accounting.h"
#include "common/slurm/library.h"

#include <unordered_map>

namespace gpuresv::slurm {

void sort_by_id(std::vector<Job>& jobs);

class JobReader {
public:
    // Sorted by id.
    std::vector<Job> read(const job_info_msg_t& jobs, const node_info_msg_t& nodes, const Cluster& cluster,
                          const QosFlags& qos_flags);
    void forget_unused_states();

private:
    std::shared_ptr<const JobState> state_of(const char* comment);

    // By comment, because few change between two passes, and the jobs of a sweep have the same.
    std::unordered_map<std::string, std::shared_ptr<const JobState>> states_;
    std::string comment_;
};

} // namespace gpuresv::slurm
