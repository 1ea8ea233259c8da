#include "common/decide/reclaim.h"

#include "common/app/stopping.h"
#include "common/calendar/chain.h"
#include "common/decide/run_messages.h"
#include "common/decide/stages.h"
#include "common/decide/victims.h"

namespace gpuresv {
namespace {

// Sets the cause, and with it sends the job's own --signal unless that has been sent.
void give_cause(Pass& pass, const Run& run, Cause cause) {
    // Under --gpuresv-no-overstay the node sends the signal on time, whether or not the daemon is there.
    const Time sent = cause.kind == Cause::Kind::own_request
                          ? run.signal_time(pass.config, stated_guarantee(pass.books, run))
                          : pass.now;
    if (run.signal_lead)
        cause.signalled = run.signalled().value_or(sent);
    pass.change(run, [&](Run& edited) { edited.cause = std::move(cause); });
}

// Slurm ends the components of a heterogeneous job together, so all wait for the last one's own signal to take effect.
Time sigterm_time(const Pass& pass, const Run& run, const std::vector<const Run*>& stopped) {
    Time sigterm = pass.now;
    for (const auto* other : stopped)
        if (other == &run || (run.leader != 0 && other->leader == run.leader))
            sigterm = std::max(sigterm, other->sigterm_from(pass.config, pass.now));
    return sigterm;
}

void begin_stop(Pass& pass, const Run& run, const Cause& cause, Time sigterm) {
    const auto message = stop_message(pass, run, cause, pass.now);
    pass.change(run, [&](Run& edited) {
        edited.deadline = sigterm + pass.config.grace;
        edited.warning = {pass.now, Reason{stop_code(cause), "", message}.line()};
    });
    pass.announce(run, stop_code(cause), message);
    pass.floor.mark_leaving(pass.slots(run.placement), run.id);
}

// Slurm ends the components of a heterogeneous job together.
std::vector<const Run*> with_siblings(const Pass& pass, std::vector<const Run*> victims) {
    for (std::size_t index = 0; index < victims.size(); ++index)
        if (const auto leader = victims[index]->leader; leader != 0)
            for (const auto& [id, other] : pass.books.runs())
                if (other.leader == leader && other.running() && !other.deadline && !contains(victims, &other))
                    victims.push_back(&other);
    return victims;
}

std::optional<Reclaim> clear(Pass& pass, const Slots& slots, const Cause& cause, bool imminent) {
    if (!harm_of_clearing(pass, slots, cause))
        return std::nullopt;
    std::vector<const Run*> victims;
    for (const auto& slot : slots) {
        // A victim on one node may free the next one too, so each is chosen after the last.
        const auto chosen = victims_for(pass, slot, cause).value_or(Victims{});
        app::consult(pass, chosen);
        for (const auto* run : chosen.runs) {
            victims.push_back(run);
            pass.floor.mark_leaving(pass.slots(run->placement), run->id);
        }
    }
    Time free = victims.empty() ? std::max(pass.now, cause.needed) : press(pass, victims, cause);
    for (const auto& slot : slots)
        for (const auto& occupant : pass.floor.occupants(slot.node))
            if (const auto* run = pass.books.find(occupant.run); run && run->deadline)
                free = std::max(free, *run->deadline);
    // GPUs that are free already go to bookings, which must not be late.
    using Earmark = Floor::Earmark;
    const auto earmark = cause.kind == Cause::Kind::lease ? Earmark::what_leavers_do_not_free : Earmark::all_if_free;
    pass.floor.set_aside(slots, std::max(cause.needed, pass.now + pass.config.grace),
                         imminent ? earmark : Earmark::nothing);
    return Reclaim{free, !victims.empty() && victims.front()->deadline};
}

} // namespace

void warn(Pass& pass, const Run& run, const Cause& cause) {
    pass.at_risk.insert(run.id);
    // A job that is warned as it starts needs no further notice, nor does one that asked to be stopped.
    const bool noticed = !run.running() || run.best_effort || cause.kind == Cause::Kind::own_request;
    const Time earliest =
        std::max({run.guarantee, cause.needed - pass.config.grace, pass.now + (noticed ? 0s : pass.config.notice)});
    if (run.deadline ||
        (run.warning && run.warning->earliest_stop <= earliest && run.warning->earliest_stop >= run.guarantee))
        return;
    const auto message = warning_message(pass, run, cause, earliest);
    pass.change(run, [&](Run& edited) {
        edited.warning = {earliest, Reason{Code::TerminationWarning, "", message}.line()};
    });
    if (run.running())
        pass.announce(run, Code::TerminationWarning, message);
    pass.due(pass.now + 1s);
}

Time press(Pass& pass, const std::vector<const Run*>& victims, const Cause& cause) {
    Time begins = std::max(pass.now, cause.needed - pass.config.grace);
    for (const auto* run : victims) {
        if (!run->evicted())
            warn(pass, *run, cause);
        begins = std::max(begins, run->stoppable_from(pass.config, pass.now));
    }
    const Time if_put_off = std::max(begins, pass.now + 1s) + pass.config.grace;
    if (app::is_out_for(pass, cause) || !app::is_current_for(pass, cause, begins))
        return if_put_off;
    const bool running = std::all_of(victims.begin(), victims.end(), [](const Run* run) { return run->running(); });
    if (running && pass.due_to_harm(begins)) {
        const auto stopped = with_siblings(pass, victims);
        for (const auto* run : stopped)
            give_cause(pass, *run, cause);
        for (const auto* run : stopped)
            begin_stop(pass, *run, cause, sigterm_time(pass, *run, stopped));
        return begins + pass.config.grace;
    }
    for (const auto* run : with_siblings(pass, victims))
        if (running && run->signal_lead && !run->cause && pass.due_to_harm(run->signal_time(pass.config, begins)))
            give_cause(pass, *run, cause);
    return running ? if_put_off : begins + pass.config.grace;
}

std::optional<Reclaim> reclaim(Pass& pass, const Slots& slots, const Cause& cause) {
    if (pass.due(cause.needed - pass.config.grace))
        return clear(pass, slots, cause, true);
    // Left to the end of the pass, so that it does not count against jobs that need the nodes sooner.
    pass.foreseen.emplace_back(slots, cause);
    return Reclaim{cause.needed};
}

void prepare_foreseen_stops(Pass& pass) {
    std::stable_sort(pass.foreseen.begin(), pass.foreseen.end(),
                     [](const auto& left, const auto& right) { return left.second.needed < right.second.needed; });
    for (const auto& [slots, cause] : pass.foreseen)
        clear(pass, slots, cause, false);
}

} // namespace gpuresv
