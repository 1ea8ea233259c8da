// Brings a known queue up to date for a few users, and notices when others' jobs have started or ended.
#pragma once

#include "common/cluster/observation.h"

namespace gpuresv::slurm {

// `known` with `fresh` in place of the users' jobs; nothing if those are as they were. All are sorted by id.
std::optional<std::vector<Job>> with_jobs_of(const std::set<Uid>& users, std::vector<Job> fresh,
                                             const std::vector<Job>& known);

// What a managed node has given out, by Slurm's count and by the jobs that are known.
struct NodeUse {
    int allocated_cpus = 0;
    int cores_of_jobs = 0;
};

std::vector<NodeUse> use_of_nodes(const std::vector<int>& allocated_cpus, const Cluster& cluster,
                                  const std::vector<Job>& jobs);
// Whether Slurm's count has changed on a node on which the known jobs have not.
bool misses_a_job(const std::vector<NodeUse>& before, const std::vector<NodeUse>& after);

} // namespace gpuresv::slurm
