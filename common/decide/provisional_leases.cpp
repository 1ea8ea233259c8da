#include "common/decide/leases.h"

#include "common/decide/messages.h"

namespace gpuresv {
namespace {

bool is_held_for(const Reservation& lease, const Waiting& job) {
    const auto& id = lease.holder().job.value_or(JobId{});
    return id == job.job->id || (id.number == job.job->id.number && id.task && contains(job.job->next_tasks, *id.task));
}

// The way to run that the lease was made for, confined to its nodes. Nothing if the job has since been changed.
std::optional<Option> provisional_option(const Pass& pass, const Waiting& job, const Reservation& lease) {
    for (auto option : job.demand->options) {
        option.need.keep_only([&](const Slot& slot) {
            return contains(lease.placement, pass.cluster().nodes[slot.node].share_of(slot.load));
        });
        if (!option.only_in_booking && option.need.any() && planned_length(pass, job, option) == lease.span.length() &&
            lease.payer.workspace == job.workspace->name)
            return option;
    }
    return std::nullopt;
}

} // namespace

ProvisionalLeases::ProvisionalLeases(Admission& admission) : admission_(admission), pass_(admission.pass) {
    for (const auto* reservation : pass_.ledger.unlisted())
        if (reservation->is_provisional())
            open_.insert(reservation->id);
}

void ProvisionalLeases::withdraw(const Reservation& lease) {
    open_.erase(lease.id);
    pass_.change(lease, [&](Reservation& gone) { pass_.ledger.forget(gone.id); });
}

bool ProvisionalLeases::has(const Waiting& job) const {
    return std::any_of(open_.begin(), open_.end(),
                       [&](ReservationId id) { return is_held_for(*pass_.ledger.find(id), job); });
}

void ProvisionalLeases::withdraw(const Waiting& job) {
    for (const auto* lease : pass_.ledger.of_user(job.job->user))
        if (lease->is_provisional() && is_held_for(*lease, job))
            withdraw(*lease);
}

// Whether its nodes will still be free for all of the lease, with nobody else stopped.
bool ProvisionalLeases::keep_nodes(const Waiting& job, const Reservation& lease, const Slots& slots, const View& view) {
    const Time start = pass_.now < lease.span.start + start_allowance ? lease.span.start : pass_.now;
    const Interval span{start, start + lease.span.length()};
    const Cause cause{Cause::Kind::lease, std::max(start, pass_.now)};
    if (job.limited() || !pass_.calendar.fits(slots, span, view) ||
        cost_of_clearing(pass_, admission_.allocation, slots, cause) != PreemptionCost{})
        return false;
    if (span != lease.span || lease.holder().job != job.next_id())
        pass_.change(lease, [&](Reservation& edited) {
            edited.span = span;
            edited.edit_holder().job = job.next_id();
        });
    if (job.job->leader == 0)
        pass_.reasons.explain(*job.job,
                              waiting_for_reclaim(pass_, free_at(admission_.preemption.reclaim(slots, cause))));
    pass_.timers.set(start);
    return true;
}

void ProvisionalLeases::add(const Waiting& job, const Opening& opening) {
    auto lease = draft_lease(pass_, draft_run(pass_, job, *opening.option, opening.slots), opening.span);
    lease.cost = price_of(lease, opening.span.until(opening.span.end - start_allowance), pass_.zone());
    lease.placement = placement_of(opening.slots, pass_.cluster());
    std::get<Lease>(lease.details).provisional = true;
    pass_.add(std::move(lease));
    admission_.limits.count_stops_for(*job.job, job.next_id());
    admission_.count_task(job);
}

std::optional<Outcome> ProvisionalLeases::confirm(Waiting& job) {
    const auto found = std::find_if(open_.begin(), open_.end(),
                                    [&](ReservationId id) { return is_held_for(*pass_.ledger.find(id), job); });
    if (found == open_.end() || !admission_.has_next(job))
        return std::nullopt;
    const auto& lease = *pass_.ledger.find(*found);
    auto option = provisional_option(pass_, job, lease);
    if (option && pass_.backend.has_withdrawn(pass_, lease_request(pass_, job, *option, pass_.slots(lease.placement))))
        option.reset();
    // All that is only planned or foreseen was weighed when the stop began.
    constexpr auto settled = claims::too_slow_for_lease;
    const auto gives_way = [id = Claim::Owner(lease.id)](const Claim& claim) {
        return claim.kind == claims::plan && (claim.owner == Claim::Owner{} || claim.owner == id);
    };
    // Until its victims are gone, the free GPUs beside them may be a booking's.
    const bool ready =
        option && !job.backing_off &&
        (pass_.now >= lease.span.start || !admission_.allocation.has_leaver(pass_.slots(lease.placement)));
    if (const auto opening =
            ready ? opening_now(pass_, admission_.allocation, job, {&*option}, true, settled, gives_way) : std::nullopt;
        opening && pass_.backend.has_granted(pass_, lease_request(pass_, job, *option, opening->slots))) {
        withdraw(lease);
        start_lease(admission_, job, *opening);
        return Outcome::started;
    }
    const auto view = lease_view(pass_, job.workspace->name, lease.gpu_class()).without(settled).skipping(gives_way);
    const auto slots = slots_of(lease.placement, pass_.cluster(), option ? option->tenant : Tenant{});
    if (!option || !keep_nodes(job, lease, slots, view)) {
        withdraw(lease);
        return std::nullopt;
    }
    job.take_place(*option, slots, std::max(pass_.now, lease.span.start));
    open_.erase(lease.id);
    admission_.count_task(job);
    ++job.handled;
    return Outcome::awaits_nodes;
}

void ProvisionalLeases::confirm_all(std::vector<Waiting>& waiting) {
    std::set<ReservationId> of_components;
    for (auto job = waiting.begin(); job != waiting.end() && !open_.empty(); ++job) {
        while (job->job->leader == 0 && confirm(*job)) {
        }
        // The components of a heterogeneous job are admitted together, in the queue.
        for (const auto id : open_)
            if (const auto& lease = *pass_.ledger.find(id);
                job->job->leader != 0 && is_held_for(lease, *job) &&
                !pass_.timers.reached_or_set(lease.span.start + pass_.config.grace))
                of_components.insert(id);
    }
    for (const auto id : std::set(open_))
        if (!of_components.contains(id))
            withdraw(*pass_.ledger.find(id));
}

} // namespace gpuresv
