// Brings a known queue up to date for a few users, and notices when others' jobs have started or ended.
#pragma once

#include "common/cluster/observation.h"

namespace gpuresv::slurm {

// `known` with `fresh` in place of the users' jobs; nothing if those are as they were. All are sorted by id.
std::optional<std::vector<Job>> with_jobs_of(const std::set<Uid>& users, std::vector<Job> fresh,
                                             const std::vector<Job>& known);

// By managed node, how many more CPUs Slurm has given out than the jobs hold.
std::vector<int> stray_cpus(std::vector<int> allocated_cpus, const Cluster& cluster, const std::vector<Job>& jobs);
// Whether a node has stray CPUs, and not as many as before.
bool misses_a_job(const std::vector<int>& stray_before, const std::vector<int>& stray);

} // namespace gpuresv::slurm
