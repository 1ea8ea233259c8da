#include "common/decide/allocation.h"

namespace gpuresv {

Allocation::Allocation(const Schedule& schedule) {
    for (const auto& node : schedule.cluster().nodes) {
        const bool usable = schedule.in_service(nodes_.size()) && !schedule.seen.silent.contains(node.name);
        nodes_.push_back({.free = usable ? node.capacity() : Load{}, .exclusive_user = node.exclusive_user});
    }
    const auto as_of_now = [&](Slots slots, Time preemptable_from) {
        for (auto& slot : slots)
            slot.tenant.preemption = preemptable_from <= schedule.now ? slot.tenant.preemption : PreemptionBits{};
        return slots;
    };
    for (const auto& job : schedule.seen.jobs)
        if (job.phase == Job::Phase::running && !schedule.is_gated(job))
            occupy(as_of_now(slots_of(job.allocation, schedule.cluster(), job.tenant), job.preemptable_from),
                   RunId::none, job.ended);
    for (const auto& [id, run] : schedule.ledger.runs())
        occupy(as_of_now(schedule.slots(run), run.safe_until()), id, run.stopping() ? Time{} : run.limit_end);
}

Load Allocation::preemptable_for(const Slot& slot, Time time) const {
    Load load;
    if (slot.tenant.preemption.preempts != 0)
        for (const auto& occupant : occupants(slot.node))
            if (occupant.leaves > time && slot.tenant.may_preempt(occupant.tenant))
                load += occupant.load;
    return load;
}

bool Allocation::is_in_the_way(const Occupant& occupant, const Slot& slot) const {
    return slot.tenant.clashes(occupant.tenant, nodes_[slot.node].exclusive_user) &&
           !slot.tenant.may_preempt(occupant.tenant);
}

bool Allocation::can_start(const Slot& slot) const {
    const auto& there = occupants(slot.node);
    return slot.load.fits(available(slot.node) + preemptable_for(slot)) &&
           std::none_of(there.begin(), there.end(),
                        [&](const Occupant& occupant) { return is_in_the_way(occupant, slot); });
}

Load Allocation::free_by(NodeIndex node, Time time) const {
    Load load = nodes_[node].free;
    for (const auto& occupant : nodes_[node].occupants)
        if (occupant.leaves <= time)
            load += occupant.load;
    return load;
}

bool Allocation::is_leaving(NodeIndex node, RunId run, Time by) const {
    const auto& there = occupants(node);
    return std::any_of(there.begin(), there.end(),
                       [&](const Occupant& occupant) { return occupant.run == run && occupant.leaves <= by; });
}

bool Allocation::has_leaver(const Slots& slots) const {
    for (const auto& slot : slots)
        for (const auto& occupant : occupants(slot.node))
            if (occupant.leaves == Time{})
                return true;
    return false;
}

void Allocation::occupy(const Slots& slots, RunId run, Time leaves) {
    for (const auto& slot : slots) {
        nodes_[slot.node].free -= slot.load;
        nodes_[slot.node].occupants.push_back({run, slot.load, leaves, slot.tenant});
    }
}

void Allocation::vacate(const Slots& slots, RunId run) {
    for (const auto& slot : slots) {
        nodes_[slot.node].free += slot.load;
        std::erase_if(nodes_[slot.node].occupants, [&](const Occupant& occupant) { return occupant.run == run; });
    }
}

void Allocation::mark_leaving(const Slots& slots, RunId run) {
    for (const auto& slot : slots)
        for (auto& occupant : nodes_[slot.node].occupants)
            if (occupant.run == run)
                occupant.leaves = Time{};
}

void Allocation::set_aside(const Slots& slots, Time needed, Earmark earmark) {
    for (const auto& slot : slots) {
        auto& node = nodes_[slot.node];
        // A job that must wait for others to leave anyway takes their place first, and leaves the rest to be used.
        const Load coming = available_by(slot.node, needed) - available(slot.node);
        if (earmark != Earmark::nothing)
            node.earmarked += earmark == Earmark::all_if_free && can_start(slot) ? slot.load : slot.load.beyond(coming);
        node.set_aside += slot.load;
    }
}

} // namespace gpuresv
