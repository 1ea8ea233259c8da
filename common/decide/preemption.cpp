#include "common/decide/preemption.h"

#include "common/decide/messages.h"

#include <fmt/core.h>

namespace gpuresv {
namespace {

// Sets the cause, and with it sends the job's own --signal unless that has been sent.
void give_cause(Pass& pass, const Run& run, Cause cause) {
    // Under --gpuresv-no-overstay the node sends the signal on time, whether or not the daemon is there.
    const Time sent = cause.kind == Cause::Kind::own_request
                          ? run.signal_time(pass.config, stated_guarantee(pass.ledger, run))
                          : pass.now;
    if (run.signal_lead)
        cause.signalled = run.signalled().value_or(sent);
    pass.change(run, [&](Run& edited) { edited.set_cause(std::move(cause)); });
}

// Slurm ends the components of a heterogeneous job together, so all wait for the last one's own signal to take effect.
Time sigterm_time(const Pass& pass, const Run& run, const std::vector<const Run*>& stopped) {
    Time sigterm = pass.now;
    for (const auto* other : stopped)
        if (other == &run || (run.leader != 0 && other->leader == run.leader))
            sigterm = std::max(sigterm, other->sigterm_from(pass.config, pass.now));
    return sigterm;
}

// Slurm ends the components of a heterogeneous job together.
std::vector<const Run*> with_siblings(const Pass& pass, std::vector<const Run*> victims) {
    for (std::size_t index = 0; index < victims.size(); ++index)
        if (const auto leader = victims[index]->leader; leader != 0)
            for (const auto& [id, other] : pass.ledger.runs())
                if (other.leader == leader && other.running() == victims[index]->running() && !other.stopping() &&
                    !contains(victims, &other))
                    victims.push_back(&other);
    return victims;
}

} // namespace

std::optional<Victims> victims_for(const Pass& pass, const Allocation& allocation, const Slot& slot,
                                   const Cause& cause) {
    // A job whose own limit ends it before a stop could is simply waited for.
    const Time horizon = std::max(cause.needed, pass.now + pass.config.grace);
    auto lack =
        slot.load.beyond(allocation.available_by(slot.node, horizon) + allocation.preemptable_for(slot, horizon));
    std::vector<Candidate> staying;
    std::vector<Candidate> in_the_way;
    Load of_those_in_the_way;
    for (const auto& occupant : allocation.occupants(slot.node)) {
        const bool must_go = allocation.is_in_the_way(occupant, slot);
        if (occupant.leaves <= horizon || slot.tenant.may_preempt(occupant.tenant) || (!must_go && lack == Load{}))
            continue;
        of_those_in_the_way += must_go ? occupant.load : Load{};
        if (const auto* run = pass.ledger.find(occupant.run))
            (must_go ? in_the_way : staying)
                .push_back({run, occupant.load, preemption_cost(*run, pass.now), pass.backend.prefers_to_stop(*run)});
    }
    lack = lack.beyond(of_those_in_the_way);
    auto victims = lack == Load{} ? Victims{} : choose_victims(staying, lack, cause, pass.config, pass.now);
    if (!victims || of_those_in_the_way == Load{})
        return victims;
    auto all = choose_victims(in_the_way, of_those_in_the_way, cause, pass.config, pass.now);
    if (all) {
        all->runs.insert(all->runs.end(), victims->runs.begin(), victims->runs.end());
        all->cost = all->cost + victims->cost;
    }
    return all;
}

std::optional<PreemptionCost> cost_of_clearing(const Pass& pass, const Allocation& allocation, const Slots& slots,
                                               const Cause& cause) {
    PreemptionCost total;
    for (const auto& slot : slots) {
        const auto victims = victims_for(pass, allocation, slot, cause);
        if (!victims)
            return std::nullopt;
        total = total + victims->cost;
    }
    return total;
}

void Preemption::warn(const Run& run, const Cause& cause) {
    // A job that is warned as it starts needs no further notice, nor does one that asked to be stopped.
    const bool noticed = !run.running() || pass_.warned_as_they_began.contains(run.id) || run.best_effort ||
                         cause.kind == Cause::Kind::own_request;
    const Time earliest = std::max(
        {run.safe_until(), cause.needed - pass_.config.grace, pass_.now + (noticed ? 0s : pass_.config.notice)});
    const Time guarantee = stated_guarantee(pass_.ledger, run);
    for (const auto* component : with_siblings(pass_, {&run})) {
        at_risk_.insert(component->id);
        const auto& given = component->warning();
        if (component->stopping() || (given && given->earliest_stop <= earliest && given->earliest_stop >= guarantee))
            continue;
        const auto message = warning_message(pass_, *component, cause, earliest);
        pass_.change(*component, [&](Run& edited) { edited.warn(earliest, message); });
        if (component->running())
            pass_.announce(*component, Code::TerminationWarning, message);
        // A component that this pass has admitted may be dropped again, and would then wake the daemon every second.
        if (run.leader == 0 || pass_.run_of(run.job))
            pass_.timers.set(pass_.now + 1s);
    }
}

void Preemption::begin_stop(const Run& run, const Cause& cause, Time sigterm) {
    const auto message = stop_message(pass_, run, cause, pass_.now);
    pass_.change(run, [&](Run& edited) { edited.begin_stop(pass_.now, sigterm + pass_.config.grace, message); });
    if (!lost_stops_.contains(run.id))
        pass_.tell(run, cause.code(), message);
    pass_.show_at_terminal(run.job, run.warning().value().message);
    allocation_.mark_leaving(pass_.slots(run.placement), run.id);
}

Time Preemption::preempt(const std::vector<const Run*>& victims, const Cause& cause) {
    const auto grace = pass_.config.grace;
    Time begins = std::max(pass_.now, cause.needed - grace);
    for (const auto* run : victims) {
        if (!run->evicted())
            warn(*run, cause);
        begins = std::max(begins, run->stoppable_from(pass_.config, pass_.now));
        for (const auto* component : with_siblings(pass_, {run}))
            if (component != run && component->warning() && !run->evicted())
                begins = std::max(begins, component->warning()->earliest_stop);
    }
    const Time if_put_off = std::max(begins, pass_.now + 1s) + grace;
    if (!pass_.backend.allows_stop(pass_, cause, begins))
        return if_put_off;
    if (!std::all_of(victims.begin(), victims.end(), [](const Run* run) { return run->running(); }))
        return begins + grace;
    const auto stopped = with_siblings(pass_, victims);
    if (pass_.timers.reached_with_full_read(begins)) {
        for (const auto* run : stopped)
            give_cause(pass_, *run, cause);
        for (const auto* run : stopped)
            begin_stop(*run, cause, sigterm_time(pass_, *run, stopped));
        return begins + grace;
    }
    for (const auto* run : stopped)
        if (run->signal_lead && !run->cause() &&
            pass_.timers.reached_with_full_read(run->signal_time(pass_.config, begins)))
            give_cause(pass_, *run, cause);
    return if_put_off;
}

void Preemption::stop_if_bound_to(const Run& run) {
    if (run.stopping())
        return;
    if (run.evicted()) {
        preempt({&run}, Cause(run.cause().value()));
        return;
    }
    const auto slots = pass_.slots(run.placement);
    if (pass_.calendar.next(slots, claims::window, pass_.now) < std::min(run.safe_until(), run.limit_end))
        conflicts_.push_back(fmt::format(
            "Job {} is guaranteed until {}, under a Slurm reservation on {}. It is not stopped before then.",
            run.job.text(), pass_.zone().text(run.safe_until()), join(nodes_of(run.placement))));
    const Time overstays = std::max(pass_.now, run.safe_until());
    const Time window = pass_.calendar.next(slots, claims::window, overstays);
    const bool limit_comes_first = run.limit_end <= std::max(window, overstays + pass_.config.grace);
    if (run.stops_at_guarantee())
        preempt({&run}, {Cause::Kind::own_request, run.guarantee});
    else if (window < never && !limit_comes_first &&
             pass_.timers.reached_or_set(std::max(window, run.safe_until()) - pass_.lead()))
        preempt({&run}, {Cause::Kind::maintenance, window});
}

std::optional<Reclaim> Preemption::clear(Allocation& allocation, const std::vector<Room>& rooms, bool is_due) {
    for (const auto& [slots, cause] : rooms)
        if (!cost_of_clearing(pass_, allocation, slots, cause))
            return std::nullopt;
    std::vector<const Run*> victims;
    for (const auto& [slots, cause] : rooms) {
        for (const auto& slot : slots) {
            // A victim on one node may free the next one too, so each is chosen after the last.
            const auto chosen = victims_for(pass_, allocation, slot, cause).value_or(Victims{});
            pass_.backend.consult(chosen);
            for (const auto* run : chosen.runs) {
                victims.push_back(run);
                allocation.mark_leaving(pass_.slots(run->placement), run->id);
            }
        }
    }
    const auto& first = rooms.front().cause;
    Time free = victims.empty() ? std::max(pass_.now, first.needed) : preempt(victims, first);
    for (const auto& [slots, cause] : rooms) {
        for (const auto& slot : slots)
            for (const auto& occupant : allocation.occupants(slot.node))
                if (const auto* run = pass_.ledger.find(occupant.run))
                    free = std::max(free, run->deadline().value_or(free));
        // GPUs that are free already go to bookings, which must not be late.
        using enum Allocation::Earmark;
        allocation.set_aside(slots, std::max(cause.needed, pass_.now + pass_.config.grace),
                             !is_due                            ? nothing
                             : cause.kind == Cause::Kind::lease ? what_leavers_do_not_free
                                                                : all_if_free);
    }
    return Reclaim{free, !victims.empty() && victims.front()->stopping()};
}

std::optional<Reclaim> Preemption::reclaim(const std::vector<Room>& rooms) {
    const Time needed = rooms.front().cause.needed;
    if (pass_.timers.reached_or_set(needed - pass_.config.grace))
        return clear(allocation_, rooms, true);
    // It is left to the end of the pass, so that it does not count against jobs that need the nodes sooner.
    foreseen_.push_back(rooms);
    return Reclaim{needed};
}

void Preemption::prepare_foreseen_stops() {
    if (foreseen_.empty())
        return;
    std::stable_sort(foreseen_.begin(), foreseen_.end(), [](const auto& left, const auto& right) {
        return left.front().cause.needed < right.front().cause.needed;
    });
    // Each stop is chosen from what the earlier ones will have left.
    auto future = allocation_;
    for (const auto& rooms : foreseen_)
        clear(future, rooms, false);
}

} // namespace gpuresv
