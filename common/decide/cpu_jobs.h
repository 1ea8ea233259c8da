// Slurm starts the jobs without GPUs, and cannot see the held jobs that they compete with. So such a job takes its
// place in the lease queue, and the leases behind it leave room for its start.
#pragma once

#include "common/decide/pass.h"

namespace gpuresv {

class CpuJobs {
public:
    // Since when there has been room for a job that Slurm has not started.
    using Memory = std::map<JobId, Time>;

    CpuJobs(Pass& pass, Memory& memory) : pass_(pass), memory_(memory), earlier_(std::exchange(memory, {})) {}

    // Jobs must come in the queue's order. Only the first few get a turn.
    void keep_turn(const Job& job);

private:
    bool has_missed_its_turn(const Job& job) const;
    Need need_of(const Job& job) const;
    Time earliest_allowed(const Job& job, Time start);

    Pass& pass_;
    Memory& memory_;
    Memory earlier_;
    int turns_ = 0;
    int searches_ = 0;
};

} // namespace gpuresv
