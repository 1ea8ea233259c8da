// What the stages of one pass share.
#pragma once

#include "common/decide/decide.h"
#include "common/decide/floor.h"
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

    // Says why a job waits. Only the first reason of a pass counts.
    void explain(const Job& job, const Reason& reason);
    // For a wait of a moment, which is worth no event: `first` serves only a job that had no reason before.
    void keep_reason(const Job& job, const Reason& first);
    // For a job that waits for something of Slurm's own, such as "Dependency".
    void explain_as_slurm(const Job& job, const std::string& word);
    // Only those that this pass has given.
    void remember_reasons();
    // An event that a job gets once, beside its reason.
    void note(const Job& job, const Reason& reason);
    // An event of a running job, shown at its terminal too if it has one.
    void announce(const Run& run, Code code, const std::string& message);
    void order(const Job& job, Order order);

    Memory& memory;
    Floor floor;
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
    // By booking, the GPUs that waiting jobs will take once their nodes are cleared.
    std::map<std::pair<ReservationId, NodeIndex>, int> awaited_on_node;
    std::map<std::pair<ReservationId, Uid>, int> awaited_by_user;
    // Of the components of heterogeneous jobs.
    std::list<Demand> narrowed_demands;
    // By array, how many of its tasks run or are starting.
    std::map<std::uint32_t, int> active_tasks;
    // One user's jobs with one request match the same bookings.
    std::map<std::pair<const Demand*, Uid>, Matches> matches;

private:
    struct Verdict {
        std::shared_ptr<const Reason> reason;
        // Otherwise it is the last pass's.
        bool renewed = false;
    };

    void record(const Job& job, const Reason& reason);
    void record_once(const Job& job, const Reason& reason, std::string_view topic);
    void write_reason(const Job& job, const std::string& column);
    Verdict& verdict_of(const Job& job);

    std::map<JobId, RunId> runs_;
    // In the order of the jobs.
    std::vector<Verdict> verdicts_;
    // By detail, each with its column. Most of a long queue shares a few.
    std::unordered_map<std::string, std::pair<std::shared_ptr<const Reason>, std::string>> reasons_;
    int reasons_written_ = 0;
    std::map<std::string, Workspace> app_workspaces_;
};

} // namespace gpuresv
