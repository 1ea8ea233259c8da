// The jobs of a few users, fresh from slurmctld.
#pragma once

#include "common/slurm/read_jobs.h"

#include <functional>

namespace gpuresv::slurm {

class QueuePart {
public:
    // `known` is the whole queue as it was, and must outlive this.
    QueuePart(std::set<Uid> users, const std::vector<Job>& known);

    bool is_empty() const { return users_.empty(); }
    // Whether one of these jobs has been on each of the nodes, or has been released onto it.
    bool accounts_for(const Names& changed_nodes, const node_info_msg_t& nodes) const;
    // The whole queue with these jobs in it; nothing if they are as they were.
    std::optional<std::vector<Job>> merged(const std::function<std::vector<Job>(const job_info_msg_t&)>& read) const;

private:
    std::set<Uid> users_;
    const std::vector<Job>& known_;
    std::vector<Owned<job_info_msg_t, free_jobs>> messages_;
};

} // namespace gpuresv::slurm
