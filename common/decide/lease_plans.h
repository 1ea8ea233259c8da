// The jobs that could not have a lease in this pass: plans their starts, reclaims for them and says why they wait.
#pragma once

#include "common/decide/no_shows.h"

namespace gpuresv {

// What was decided for one such job.
struct LeasePlan {
    // Nothing if no start can be foreseen.
    std::optional<Opening> opening;
    // Where it would start now, if a window were not in its way.
    std::optional<Opening> but_for_windows;
    // It would start now, if a job without GPUs did not come first.
    bool waits_for_cpu_job = false;
    // The option of its opening, or else its first.
    const Option* option = nullptr;
    // Why it has no place in line, if it has none.
    std::optional<Reason> hopeless;
    // How many jobs of its class come before it, and whether it is the first whose start is kept free.
    int ahead = 0;
    bool leads = false;
    // False for a job so far back that no start is looked for.
    bool planned = true;
    // When its nodes will be clear, if overstayers are being cleared for it.
    std::optional<Time> cleared;
};

class LeasePlans {
public:
    // It replaces the last pass's `plans`.
    LeasePlans(Admission& admission, ProvisionalLeases& provisional, IdleBookings& idle, std::vector<Plan>& plans);

    // Jobs must come in the queue's order. Overstayers may be stopped for it, unless it could not start even then.
    // Nobody is stopped here for a component of a heterogeneous job.
    LeasePlan plan_and_reclaim(const Waiting& job, const Options& options);
    // Whether those who are in the way of the opening may be stopped for it, as far as its lease is concerned.
    bool may_stop_for(const Waiting& job, const Opening& opening);
    Reason why_waiting(const Waiting& job, const LeasePlan& plan) const;

private:
    bool has_nodes_in_service(const Option& option);
    std::optional<Reclaim> reclaim_for(const Waiting& job, const Opening& opening);
    bool others_are_free(const Option& option) const;

    Admission& admission_;
    Pass& pass_;
    const Allocation& allocation_;
    ProvisionalLeases& provisional_;
    IdleBookings& idle_;
    std::vector<Plan>& plans_;
    // By class.
    std::map<std::string, int> length_;
    std::set<std::string> led_;
    std::map<const Option*, bool> has_nodes_;
};

} // namespace gpuresv
