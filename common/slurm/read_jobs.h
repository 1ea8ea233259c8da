// Turns Slurm's jobs into gpuresv's.
#pragma once

#include "common/cluster/observation.h"
#include "common/slurm/accounting.h"
#include "common/slurm/library.h"

#include <unordered_map>

namespace gpuresv::slurm {

class JobReader {
public:
    // Sorted by id.
    std::vector<Job> read(const job_info_msg_t& jobs, const node_info_msg_t& nodes, const Cluster& cluster,
                          const QosFlags& qos_flags);

private:
    struct Decoded {
        std::string comment;
        std::shared_ptr<const JobState> state;
    };
    using Cache = std::unordered_map<std::uint32_t, Decoded>;

    std::shared_ptr<const JobState> state_of(const slurm_job_info_t& info, Cache& earlier);

    // By record, because few comments change between two passes.
    Cache states_;
};

} // namespace gpuresv::slurm
