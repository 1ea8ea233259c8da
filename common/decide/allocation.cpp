#include "common/decide/allocation.h"

namespace gpuresv {

Allocation::Allocation(const Schedule& schedule) {
    for (const auto& node : schedule.cluster().nodes) {
        const bool usable = schedule.in_service(nodes_.size()) && !schedule.seen.silent.contains(node.name);
        nodes_.push_back({.free = usable ? node.capacity() : Load{}});
    }
    for (const auto& job : schedule.seen.jobs)
        if (job.phase == Job::Phase::running && !schedule.is_gated(job))
            occupy(schedule.slots(job.allocation), RunId::none, job.ended);
    for (const auto& [id, run] : schedule.ledger.runs())
        occupy(schedule.slots(run.placement), id, run.stopping() ? Time{} : run.limit_end);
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
        nodes_[slot.node].occupants.push_back({run, slot.load, leaves});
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
