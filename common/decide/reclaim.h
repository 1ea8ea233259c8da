// Takes GPUs back from overstayers: the warning, the job's own signal and the stop, each at its time.
#pragma once

#include "common/decide/pass.h"

namespace gpuresv {

// Gives or renews a warning unless the one that stands is true, and keeps it from being withdrawn.
void warn(Pass& pass, const Run& run, const Cause& cause);

// Warns the jobs, and stops them together as late as the cause allows and no sooner than all may be.
// Returns when they will be gone.
Time press(Pass& pass, const std::vector<const Run*>& victims, const Cause& cause);

struct Reclaim {
    // When the nodes will be free.
    Time free;
    // A stop began for them in this call.
    bool began_stop = false;
};

// Clears nodes for a job that waits, and keeps other jobs from taking them. Returns nothing, and stops nobody, if they
// cannot all be cleared.
std::optional<Reclaim> reclaim(Pass& pass, const Slots& slots, const Cause& cause);

inline std::optional<Time> free_at(const std::optional<Reclaim>& reclaimed) {
    return reclaimed ? std::optional(reclaimed->free) : std::nullopt;
}

} // namespace gpuresv
