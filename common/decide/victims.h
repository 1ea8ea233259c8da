// Chooses which overstayers to stop on one node.
#pragma once

#include "common/decide/pass.h"

namespace gpuresv {

// GPU-seconds of work lost by booking overstayers, lease overstayers and best-effort jobs. It compares in that
// order, so any number of a later kind are stopped before one of an earlier.
struct Harm {
    std::array<std::int64_t, 3> lost{};

    Harm operator+(const Harm& other) const {
        return {{lost[0] + other.lost[0], lost[1] + other.lost[1], lost[2] + other.lost[2]}};
    }
    auto operator<=>(const Harm&) const = default;
};

Harm harm_of(const Run& run, Time now);

struct Candidate {
    const Run* run;
    Load frees;
    Harm harm;
};

struct Victims {
    std::vector<const Run*> runs;
    Harm harm;
    // What they were chosen from, and for.
    std::vector<Candidate> choice;
    int gpus_lacking = 0;
};

// The set of least harm that frees `lack`, or nothing if even all would not.
std::optional<Victims> least_harm(std::vector<Candidate> candidates, const Load& lack);

// Who must go so that `slot` is free for `cause`. Jobs that could be gone on time are preferred.
std::optional<Victims> victims_for(const Pass& pass, const Slot& slot, const Cause& cause);

// Nothing if some node cannot be cleared.
std::optional<Harm> harm_of_clearing(const Pass& pass, const Slots& slots, const Cause& cause);

} // namespace gpuresv
