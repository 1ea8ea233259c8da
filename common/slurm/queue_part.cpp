#include "common/slurm/queue_part.h"

#include <functional>

namespace gpuresv::slurm {

std::optional<std::vector<Job>> with_jobs_of(const std::set<Uid>& users, std::vector<Job> fresh,
                                             const std::vector<Job>& known) {
    std::vector<std::reference_wrapper<const Job>> outdated;
    std::copy_if(known.begin(), known.end(), std::back_inserter(outdated),
                 [&](const Job& job) { return users.contains(job.user); });
    if (std::equal(fresh.begin(), fresh.end(), outdated.begin(), outdated.end(),
                   [](const Job& one, const Job& other) { return one == other; }))
        return std::nullopt;

    std::vector<Job> all;
    all.reserve(known.size() - outdated.size() + fresh.size());
    auto next = fresh.begin();
    for (const auto& job : known) {
        for (; next != fresh.end() && next->id < job.id; ++next)
            all.push_back(std::move(*next));
        if (!users.contains(job.user))
            all.push_back(job);
    }
    std::move(next, fresh.end(), std::back_inserter(all));
    return all;
}

std::vector<int> stray_cpus(std::vector<int> allocated_cpus, const Cluster& cluster, const std::vector<Job>& jobs) {
    for (const auto& job : jobs)
        for (const auto& share : job.allocation)
            if (const auto node = cluster.find(share.node))
                allocated_cpus.at(*node) -= share.cores * cluster.nodes[*node].cpus_per_core;
    return allocated_cpus;
}

bool misses_a_job(const std::vector<int>& stray_before, const std::vector<int>& stray) {
    return !std::equal(stray_before.begin(), stray_before.end(), stray.begin(), stray.end(),
                       [](int was, int is) { return is == 0 || is == was; });
}

} // namespace gpuresv::slurm
