// Brings a known queue up to date for a few users, and notices when others' jobs have started or ended.
#pragma once

#include "common/cluster/observation.h"

namespace gpuresv::slurm {

// Returns `known` with `fresh` in place of the users' jobs, or nothing if those have not changed. All are sorted by id.
std::optional<std::vector<Job>> with_jobs_of(const std::set<Uid>& users, std::vector<Job> fresh,
                                             const std::vector<Job>& known);

// Counts each managed node's stray CPUs: those that Slurm has given out and none of `jobs` holds.
std::vector<int> stray_cpus(std::vector<int> allocated_cpus, const Cluster& cluster, const std::vector<Job>& jobs);
// A job has started or ended unseen if a node has stray CPUs, and their number has changed.
bool misses_a_job(const std::vector<int>& stray_before, const std::vector<int>& stray);

} // namespace gpuresv::slurm
