// Takes GPUs back from overstayers: the warning, the job's own signal and the stop, each at its time.
// common/policy/victims.h decides whom to take them from.
#pragma once

#include "common/decide/allocation.h"
#include "common/decide/ledger_backend.h"

namespace gpuresv {

// Who must go so that `slot` is free for `cause`. Nothing if it cannot be freed.
std::optional<Victims> victims_for(const Pass& pass, const Allocation& allocation, const Slot& slot,
                                   const Cause& cause);
// Nothing if some node cannot be cleared.
std::optional<PreemptionCost> cost_of_clearing(const Pass& pass, const Allocation& allocation, const Slots& slots,
                                               const Cause& cause);

// Nodes that a waiting job needs cleared, and why.
struct Room {
    Slots slots;
    Cause cause;
};

struct Reclaim {
    // When the nodes will be free.
    Time free;
    // A stop began for them in this call.
    bool began_stop = false;
};

inline std::optional<Time> free_at(const std::optional<Reclaim>& reclaimed) {
    return reclaimed ? std::optional(reclaimed->free) : std::nullopt;
}

class Preemption {
public:
    // The `lost_stops` have their events already, but a crash kept them from the jobs.
    Preemption(Pass& pass, Allocation& allocation, std::set<RunId> lost_stops)
        : pass_(pass), allocation_(allocation), lost_stops_(std::move(lost_stops)) {}

    // Gives or renews a warning, unless the one that stands is true.
    void warn(const Run& run, const Cause& cause);
    // Warns the jobs, and stops them together as late as the cause allows and no sooner than all may be.
    // Returns when they will be gone.
    Time preempt(const std::vector<const Run*>& victims, const Cause& cause);
    // For the stops that need no waiting job: maintenance, a lost booking and --gpuresv-no-overstay.
    void stop_if_bound_to(const Run& run);
    // Clears nodes for a job that waits, and keeps other jobs from taking them. Returns nothing, and stops nobody, if
    // they cannot all be cleared.
    std::optional<Reclaim> reclaim(const Slots& slots, const Cause& cause) { return reclaim({{slots, cause}}); }
    // The same for all components of a heterogeneous job at once. The rooms are needed at one time, and the victims are
    // told the cause of the first.
    std::optional<Reclaim> reclaim(const std::vector<Room>& rooms);
    // Warns and signals the victims of the calls to `reclaim` whose stops are not due yet.
    void prepare_foreseen_stops();

    // Whether this pass has found cause to warn it.
    bool is_at_risk(const Run& run) const { return at_risk_.contains(run.id); }
    // For the administrator: the guaranteed jobs under a window that was added later.
    const Names& conflicts() const { return conflicts_; }

private:
    void begin_stop(const Run& run, const Cause& cause, Time sigterm);
    std::optional<Reclaim> clear(Allocation& allocation, const std::vector<Room>& rooms, bool is_due);

    Pass& pass_;
    Allocation& allocation_;
    std::set<RunId> lost_stops_;
    std::set<RunId> at_risk_;
    std::vector<std::vector<Room>> foreseen_;
    Names conflicts_;
};

} // namespace gpuresv
