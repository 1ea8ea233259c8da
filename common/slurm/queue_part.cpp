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

std::vector<NodeUse> use_of_nodes(const std::vector<int>& allocated_cpus, const Cluster& cluster,
                                  const std::vector<Job>& jobs) {
    std::vector<NodeUse> use;
    use.reserve(allocated_cpus.size());
    for (const int cpus : allocated_cpus)
        use.push_back({cpus});
    for (const auto& job : jobs)
        for (const auto& share : job.allocation)
            if (const auto node = cluster.find(share.node))
                use.at(*node).cores_of_jobs += share.cores;
    return use;
}

bool misses_a_job(const std::vector<NodeUse>& before, const std::vector<NodeUse>& after) {
    return !std::equal(before.begin(), before.end(), after.begin(), after.end(), [](NodeUse was, NodeUse is) {
        return was.allocated_cpus == is.allocated_cpus || was.cores_of_jobs != is.cores_of_jobs;
    });
}

} // namespace gpuresv::slurm
