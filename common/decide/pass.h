// What the stages of one pass share.
#pragma once

#include "common/decide/decide.h"
#include "common/decide/floor.h"
#include "common/decide/verdicts.h"
#include "common/request/matching.h"

#include <list>

namespace gpuresv {

class Pass : public Board {
public:
    // A run that this pass admitted, and the request that Slurm is to start it with.
    struct Release {
        const Job* job;
        JobRequest pinned;
        Duration lease_length;
    };

    Pass(const World& world, Books& ledger, Memory& remembered);

    // Whether `time` has come. If not, the daemon wakes for it.
    bool due(Time time);
    // The same for a signal, a stop or the release of a no-show, which never rest on a part of the queue.
    bool due_to_harm(Time time);

    const Job* job(const JobId& id) const { return seen.job(id); }
    bool knows_job(std::uint32_t number) const;
    // Null also for a run that this pass has added.
    const Run* run_of(const JobId& id) const;
    // A copy, so that the stage may add and forget runs.
    std::vector<const Run*> all_runs() const;
    // In order of id: all that open within the warning lead, or are not in the timetable. The daemon wakes for the
    // next.
    Bookings near_bookings();

    // Null if there is none.
    const Workspace* workspace(const std::string& name);

    // An event of a running job, shown at its terminal too if it has one.
    void announce(const Run& run, Code code, const std::string& message);
    void order(const Job& job, Order order);

    Memory& memory;
    Floor floor;
    Verdicts verdicts;
    // Those of the last pass.
    const std::map<JobId, Clearing> clearings;
    Decisions decisions;
    std::map<RunId, Release> releases;
    std::set<RunId> at_risk;
    // Their stop has its event already, but a crash kept it from the job.
    std::set<RunId> lost_stops;
    // Nodes that jobs will need, but not within the grace.
    std::vector<std::pair<Slots, Cause>> foreseen;
    // Bookings that a job waits to use, and idle ones whose GPUs someone else waits for.
    std::set<ReservationId> awaited;
    std::set<ReservationId> coveted;
    // Open bookings that are named by a job which waits for a dependency or its --begin, and how soon one could start.
    std::map<ReservationId, Time> expected;
    // By booking, the GPUs that waiting jobs will take once their nodes are cleared.
    std::map<std::pair<ReservationId, NodeIndex>, int> awaited_on_node;
    std::map<std::pair<ReservationId, Uid>, int> awaited_by_user;
    // Of the components of heterogeneous jobs.
    std::list<Demand> narrowed_demands;
    // By array, how many of its tasks run or are starting.
    std::map<std::uint32_t, int> active_tasks;
    // One user's jobs with one request match the same bookings, but for whether they have been requeued.
    std::map<std::tuple<const Demand*, Uid, bool>, Matches> matches;

private:
    std::map<JobId, RunId> runs_;
    std::map<std::string, Workspace> app_workspaces_;
};

} // namespace gpuresv
