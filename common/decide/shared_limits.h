// Slurm counts a job against the limits of its account and QOS only once it runs. Until then its answer about another
// job under the same limit may be out of date, so nobody is stopped for that one.
#pragma once

#include "common/calendar/schedule.h"

namespace gpuresv {

// The users and accounts whose limits a gated job counts against. A limit on a whole QOS counts as one on each account,
// or the stops on a large cluster would all have to take turns.
Names limits_of(const World& world, const Job& job);

class SharedLimits {
public:
    // It counts the jobs that are starting, and those for which overstayers are being stopped.
    explicit SharedLimits(const Schedule& schedule);

    // `task` is the job itself, or one task of its array.
    void count(const Job& job, const JobId& task);
    bool has_uncounted_use(const Job& job) const;

    void count_stops_for(const Job& job, const JobId& task);
    // Whether the job, by starting now, could use up a limit of its owner that a job needs for which others are
    // being stopped.
    bool could_spoil_stops(Uid user, const JobId& task) const;

private:
    const Schedule& schedule_;
    std::map<std::string, std::set<JobId>> uncounted_;
    std::map<Uid, JobId> stopped_for_;
};

} // namespace gpuresv
