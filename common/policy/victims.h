// Chooses which overstayers to stop on one node.
#pragma once

#include "common/model/run.h"

namespace gpuresv {

// GPU-seconds of work lost by booking overstayers, lease overstayers and best-effort jobs. It compares in that
// order, so any number of a later kind are stopped before one of an earlier.
struct PreemptionCost {
    std::array<std::int64_t, 3> lost{};

    PreemptionCost operator+(const PreemptionCost& other) const {
        return {{lost[0] + other.lost[0], lost[1] + other.lost[1], lost[2] + other.lost[2]}};
    }
    auto operator<=>(const PreemptionCost&) const = default;
};

PreemptionCost preemption_cost(const Run& run, Time now);

struct Candidate {
    const Run* run;
    Load frees;
    PreemptionCost cost;
    // A reservation app would stop this one.
    bool preferred = false;
};

struct Victims {
    std::vector<const Run*> runs;
    PreemptionCost cost;
    // What they were chosen from, and for.
    std::vector<Candidate> choice;
    int gpus_lacking = 0;
};

// The cheapest set that frees `lack`, or nothing if even all would not.
std::optional<Victims> cheapest_victims(std::vector<Candidate> candidates, const Load& lack);

// Who of the runs on a node must go, so that `lack` is free for `cause`. Jobs that can be gone on time are preferred.
std::optional<Victims> choose_victims(const std::vector<Candidate>& on_node, const Load& lack, const Cause& cause,
                                      const Config& config, Time now);

} // namespace gpuresv
