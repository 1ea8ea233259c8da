#include "common/decide/lease_line.h"

#include "common/app/leasing.h"
#include "common/decide/pledges.h"
#include "common/decide/reclaim.h"
#include "common/decide/stages.h"
#include "common/decide/victims.h"
#include "common/decide/wait_messages.h"

namespace gpuresv {
namespace {

// Whether a job there has been chosen to stop for a booked job, but its stop has not begun.
bool may_yet_be_spared(const Pass& pass, const Slots& slots) {
    for (const auto& slot : slots)
        for (const auto& occupant : pass.floor.occupants(slot.node))
            if (const auto* run = pass.books.find(occupant.run); run && !run->deadline && occupant.leaves == Time{})
                return true;
    return false;
}

} // namespace

LeaseLine::LeaseLine(Pass& pass) : pass_(pass) {
    for (const auto& plan : std::exchange(pass.memory.plans, {}))
        for (const auto& slot : pass.slots(plan.placement))
            pass.calendar.remove(slot.node, Claim::plan, 0);
    for (const auto* booking : pass.near_bookings()) {
        if (is_forfeitable(pass, *booking))
            idle_.push_back(booking);
        if (booking->no_show_warned)
            warned_.push_back(booking);
    }
}

std::optional<Reason> LeaseLine::lacks_nodes(const Waiting& job, const Options& options) const {
    for (const auto* option : options) {
        const auto [known, is_new] = has_nodes_.try_emplace(option);
        if (is_new)
            known->second = option->need
                                .choose([&](const Slot& slot) {
                                    return pass_.cluster().nodes[slot.node].up ? std::optional(0) : std::nullopt;
                                })
                                .has_value();
        if (known->second)
            return std::nullopt;
    }
    return nodes_out_of_service(pass_, job.request(), *options.front(), job.demand->selective);
}

void LeaseLine::covet_idle_bookings(const Waiting& job, const Options& options) {
    // A job like the last would find the same, unless something has been planned or started in between.
    if (!coveting_.emplace(job.demand, job.job->user, pass_.memory.plans.size(), pass_.books.counters().reservation)
             .second)
        return;
    std::set<ReservationId> without;
    for (const auto* booking : idle_)
        if (booking->payer.user != job.job->user)
            without.insert(without.end(), booking->id);
    const auto opens = [&] {
        return opening_now(pass_, job, options, false, Claim::notice, [&](const Claim& claim) {
            return claim.kind == Claim::booking && claim.span.start <= pass_.now &&
                   without.contains(ReservationId{claim.owner});
        });
    };
    const auto opening = without.empty() ? std::nullopt : opens();
    if (!opening)
        return;
    // Only as many as it takes: those already warned are the last to be spared.
    without.clear();
    std::vector<const Reservation*> there;
    for (const auto* booking : idle_)
        for (const auto& slot : opening->slots)
            if (booking->payer.user != job.job->user &&
                gpus_on(booking->placement, pass_.cluster().nodes[slot.node].name) > 0 &&
                without.insert(booking->id).second)
                there.push_back(booking);
    std::stable_partition(there.begin(), there.end(),
                          [](const Reservation* booking) { return !booking->no_show_warned; });
    for (const auto* booking : there)
        if (without.erase(booking->id); !opens())
            without.insert(booking->id);
    pass_.coveted.insert(without.begin(), without.end());
}

// Returns when its nodes will be clear, if overstayers are being cleared for it.
std::optional<Time> LeaseLine::plan(const Waiting& job, const Opening& opening, bool leads, bool may_reclaim) {
    const Cause cause{Cause::Kind::lease, opening.span.start};
    std::optional<Time> cleared;
    pass_.due(opening.span.start);
    if (may_reclaim && is_permitted(pass_, job, opening) && pass_.due(cause.needed - pass_.lead())) {
        const auto harm = harm_of_clearing(pass_, opening.slots, cause);
        const bool in_doubt = may_yet_be_spared(pass_, opening.slots);
        // Nobody is stopped for a lease that a reservation app might refuse.
        const bool unproven = harm && *harm != Harm{} && !in_doubt && pass_.due(cause.needed - pass_.config.grace) &&
                              !app::has_granted(pass_, job, opening);
        std::optional<Reclaim> reclaimed;
        if (unproven)
            reclaimed = {cause.needed};
        else if (harm && (*harm == Harm{} ? pass_.floor.has_leaver(opening.slots) : !in_doubt))
            reclaimed = reclaim(pass_, opening.slots, cause);
        cleared = free_at(reclaimed);
        if (reclaimed && reclaimed->began_stop) {
            pledge_lease(pass_, job, opening);
            return cleared;
        }
    }
    // What is about to be reclaimed for a job is kept for it, wherever it stands in line.
    const bool binding = leads || (cleared && cause.needed - pass_.config.grace <= pass_.now);
    pass_.calendar.add(opening.slots, binding ? Claim::plan : Claim::estimate, 0, opening.span);
    if (binding)
        pass_.memory.plans.push_back({placement_of(opening.slots, pass_.cluster()), opening.span});
    return cleared;
}

bool LeaseLine::others_are_free(const Option& option) const {
    std::vector<bool> allowed(pass_.cluster().nodes.size());
    option.need.candidates.each([&](const Slot& slot) { allowed[slot.node] = true; });
    const auto& nodes = option.shape.partition->nodes;
    return std::any_of(nodes.begin(), nodes.end(), [&](NodeIndex node) {
        const auto& there = pass_.cluster().nodes[node];
        return !allowed[node] && option.shape.fits(there) && pass_.floor.can_start({node, option.shape.load_on(there)});
    });
}

Reason LeaseLine::join(const Waiting& job, const Options& options, bool may_reclaim) {
    if (auto reason = lacks_nodes(job, options))
        return *reason;
    const auto& first_class = options.front()->shape.gpu_class;
    if (length_[first_class] >= planned_jobs)
        return waiting_in_queue(pass_, first_class, length_[first_class]++, {});

    covet_idle_bookings(job, options);
    const auto but_for_windows = pass_.seen.windows.empty()
                                     ? std::nullopt
                                     : opening_now(pass_, job, options, true, Claim::window | Claim::floating);
    const auto opening = first_opening(pass_, job, options);
    if (!opening && shut_out_for_good(pass_, job, options))
        return never_enough(pass_, *options.front(), "guaranteed to other workspaces");
    const auto& option = opening ? *opening->option : *options.front();
    const auto& gpu_class = option.shape.gpu_class;
    // A job that waits out a window keeps nobody from using the time before it.
    const bool leads = opening && !but_for_windows && led_.insert(gpu_class).second;
    const auto cleared =
        opening ? plan(job, *opening, leads, may_reclaim && !releases_a_no_show(pass_, warned_)) : std::nullopt;
    const auto start = opening ? std::optional(opening->span.start) : std::nullopt;
    const int ahead = length_[gpu_class]++;

    if (cleared)
        return waiting_for_reclaim(pass_, cleared);
    if (but_for_windows)
        return waiting_for_maintenance(pass_, but_for_windows->slots, option, start);
    if (job.demand->selective && others_are_free(option))
        return waiting_for_node(pass_, job.request(), start);
    if (ahead > 0 && !leads)
        return waiting_in_queue(pass_, gpu_class, ahead, start);
    for (const auto& [key, gpus] : pass_.awaited_on_node)
        if (const auto* booking = pass_.books.find(key.first);
            booking->gpu_class() == gpu_class && booking->span.start <= pass_.now)
            return booked_jobs_first(pass_, gpu_class, start);
    return no_capacity(pass_, option, start);
}

} // namespace gpuresv
