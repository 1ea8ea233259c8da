// One pass of the daemon, without Slurm: from the ledger and an observation to what must be done.
//
// It compares what should be with what is, and relies on no earlier order having been carried out. So after a crash
// at any point, the next pass mends whatever was left undone.
#pragma once

#include "common/app/state.h"
#include "common/calendar/board.h"
#include "common/decide/demands.h"

namespace gpuresv {

// Why Slurm did not start a job that was released.
struct Obstacle {
    Reason reason;
    // One of Slurm's limits, not a passing lack of cores.
    bool is_limit = false;
    Uid user{};
    std::string account;
    Time since;
    Duration backoff{};
    // Where it has failed. The cause may lie in something that only Slurm counts, and that other nodes have.
    std::set<std::string> nodes;
};

// Overstayers are being cleared out of a booking's nodes for one job.
struct Clearing {
    ReservationId booking{};
    // Where the job is to start. Empty until a stop has begun there.
    Placement nodes;
};

// What one pass leaves for the next. Losing it costs a retry or a repeated event, never a promise.
struct Memory {
    Demands demands;
    std::vector<Plan> plans;
    std::map<JobId, Clearing> clearings;
    // Why each gated job waits, unless the reason is Slurm's own. In order of job.
    std::vector<std::pair<JobId, std::shared_ptr<const Reason>>> verdicts;
    std::map<std::string, Obstacle> obstacles;
    // By node, when a released job last found an earlier one still leaving it.
    std::map<std::string, Time> last_cleaning;
    // The error with which Slurm refused to release a job, set by whoever applies the orders.
    std::map<JobId, std::string> refusals;
    // Since when a warned job has not been at risk.
    std::map<RunId, Time> safe_since;
    // When moving bookings last failed to make room for a lease on a node.
    std::map<NodeIndex, Time> repacking_failed;
    // By job number, the events that it gets only once.
    std::set<std::pair<std::uint32_t, std::string>> noted;
    // Ungated jobs that the plugin has looked at, each with all that its answer rested on.
    std::set<std::string> inspected;
    // By record: the state of what each job depended on when the plugin last looked.
    std::map<std::uint32_t, std::size_t> dependencies;
    // Guaranteed jobs under a window that was added later, for the administrator.
    Names conflicts;
    app::State app;

    // Null if there is none.
    const Reason* verdict(const JobId& job) const;
};

struct JobOrder {
    JobId job;
    // 0 for an array task that has no record of its own yet.
    std::uint32_t record = 0;
    Order order;
    Uid user{};
};

struct Decisions {
    std::vector<JobOrder> orders;
    // Lines for the terminals of srun and salloc, by record.
    std::vector<std::pair<std::uint32_t, std::string>> notices;
    // All that should exist.
    std::vector<Fence> fences;
    std::set<Uid> guards;
    // When to decide again, even if nothing happens.
    Time wake_at = never;
    // From when on a decision waits for an observation that is not `seen_in_part`.
    Time whole_queue_at = never;
};

std::string guard_name(Uid user);

// The changes to `books` must be stored before the decisions are applied. `last_seen` is when Slurm was last
// observed before, which ends the jobs that it has since forgotten.
Decisions decide(const World& world, Books& books, Memory& memory, Time last_seen);

} // namespace gpuresv
