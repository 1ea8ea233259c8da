// Which of the nodes that would do a job gets. Each function gives a node's rank, and the lowest ranks are chosen.
// Where a rank is a pair, the topology counts between its two parts.
#pragma once

#include "common/model/world.h"
#include "common/policy/victims.h"

namespace gpuresv {

// For a lease that starts now. A node is `doubtful` while Slurm cleans it, or if the job has failed to start there.
// Of the others, the one where Slurm must preempt the least comes first, and then the site's choice. Among equals, the
// tightest fit keeps whole nodes free for large jobs.
using LeaseRank = std::pair<std::tuple<bool, int, SiteRank>, std::pair<int, int>>;
inline LeaseRank rank_for_lease(bool doubtful, SiteRank site, int unpromised_gpus, int idle_gpus, int to_preempt = 0) {
    return {{doubtful, to_preempt, site}, {unpromised_gpus, idle_gpus}};
}

// For a lease that starts later: the node where stops lose the least work. `cost` is nothing if they cannot clear it.
using PlannedRank = std::pair<std::tuple<bool, PreemptionCost, SiteRank>, int>;
inline PlannedRank rank_for_planned_lease(std::optional<PreemptionCost> cost, SiteRank site, int unpromised_gpus) {
    return {{!cost, cost.value_or(PreemptionCost{}), site}, unpromised_gpus};
}

// Among a booking's own nodes. One that is already being cleared for the job comes first, so that nobody is stopped in
// vain. Then come those that are free, then the cheapest to clear, and then the tightest fit.
using BookingRank = std::tuple<bool, bool, PlannedRank>;
inline BookingRank rank_in_booking(bool being_cleared, bool free, std::optional<PreemptionCost> cost, int spare_gpus) {
    return {!cost || !being_cleared, !free, rank_for_planned_lease(cost, {}, spare_gpus)};
}

// For a booking that moves to where its job can start. The rest of it is likeliest to fit where the least is promised.
inline std::pair<bool, int> rank_for_moving_booking(bool free, int unpromised_gpus) {
    return {!free, -unpromised_gpus};
}

// Of the site's choice, a best-effort job will be left alone longest where the least is promised.
using BestEffortRank = std::pair<SiteRank, int>;
inline BestEffortRank rank_for_best_effort(SiteRank site, int unpromised_gpus) { return {site, -unpromised_gpus}; }

} // namespace gpuresv
