// The jobs that hold each node at this moment. The calendar, by contrast, holds what is promised over time.
#pragma once

#include "common/calendar/schedule.h"

namespace gpuresv {

class Allocation {
public:
    struct Occupant {
        // None for a job that did not pass the gate.
        RunId run{};
        Load load;
        // Its time limit, or Time{} if it has been chosen to stop.
        Time leaves;
        // It has a bit for being preemptable only once Slurm may preempt it.
        Tenant tenant;
    };

    explicit Allocation(const Schedule& schedule);

    const std::vector<Occupant>& occupants(NodeIndex node) const { return nodes_[node].occupants; }
    // Free now, and not set aside for a job that comes first.
    Load available(NodeIndex node) const { return nodes_[node].free - nodes_[node].earmarked; }
    // If need be by Slurm's own preemption.
    bool can_start(const Slot& slot) const;
    // What the jobs hold that Slurm would preempt for the slot's tenant, of those that stay beyond `time`.
    Load preemptable_for(const Slot& slot, Time time = {}) const;
    // Whether the slot's tenant can start only once that job is gone, however much is free.
    bool is_in_the_way(const Occupant& occupant, const Slot& slot) const;
    // Free once the jobs that leave by `time` are gone.
    Load free_by(NodeIndex node, Time time) const;
    // The same once those that come first have had theirs.
    Load available_by(NodeIndex node, Time time) const { return free_by(node, time) - nodes_[node].set_aside; }

    bool is_leaving(NodeIndex node, RunId run, Time by) const;
    // Whether a job on the nodes has been chosen to stop.
    bool has_leaver(const Slots& slots) const;

    void occupy(const Slots& slots, RunId run, Time leaves);
    void vacate(const Slots& slots, RunId run);
    void mark_leaving(const Slots& slots, RunId run);
    // What others are kept from starting on.
    enum class Earmark { nothing, what_leavers_do_not_free, all_if_free };
    // Counts on the nodes for a job that cannot start yet.
    void set_aside(const Slots& slots, Time needed, Earmark earmark);

private:
    struct OnNode {
        Load free;
        Load earmarked;
        Load set_aside;
        bool exclusive_user = false;
        std::vector<Occupant> occupants;
    };

    std::vector<OnNode> nodes_;
};

} // namespace gpuresv
