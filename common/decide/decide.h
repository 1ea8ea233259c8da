// One pass of the daemon, without Slurm: from the ledger and an observation to what must be done.
//
// It compares what should be with what is, and relies on no earlier order having been carried out. So after a crash
// at any point, the next pass mends whatever was left undone.
#pragma once

#include "common/decide/booked_jobs.h"
#include "common/decide/cpu_jobs.h"

namespace gpuresv {

// When all bookings were last checked against what their owners may use, and the partitions as they were then.
struct AccessCheck {
    Time time;
    std::vector<Partition> partitions;
};

// Ungated jobs that the plugin has looked at, each with all that its answer rested on.
struct Inspections {
    std::set<std::string> jobs;
    // The nodes that are partly fenced, and how often one has joined them.
    std::set<std::string> booked_nodes;
    int bookings_seen = 0;
};

// When the plugin was asked to put a job into a magnetic reservation.
using MagneticOffers = std::map<std::pair<JobId, std::string>, Time>;

// What one pass leaves for the next. Losing it costs a retry or a repeated event, never a promise.
struct Memory {
    Demands demands;
    std::vector<Plan> plans;
    Clearings clearings;
    AccessCheck access_check;
    PendingReasons::Memory reasons;
    StartFailures start_failures;
    DependencyWatch::Memory dependencies;
    // Since when a warned job has not been at risk.
    std::map<RunId, Time> safe_since;
    // When moving bookings last failed to make room for a lease on a node.
    std::map<NodeIndex, Time> repacking_failed;
    CpuJobs::Memory cpu_jobs;
    Inspections inspected;
    MagneticOffers magnetic_offers;
    // For the administrator: guaranteed jobs under a window that was added later, or short of a raised time limit.
    Names conflicts;
    std::string bookings_at_risk;
};

// The changes to `ledger` must be stored before the decisions are applied. `last_seen` is when Slurm was last
// observed before, which ends the jobs that it has since forgotten.
Decisions decide(const World& world, LedgerCache& ledger, LedgerBackend& backend, Memory& memory, Time last_seen);

} // namespace gpuresv
