#include "common/decide/pledges.h"

#include "common/app/leasing.h"
#include "common/calendar/chain.h"
#include "common/decide/reclaim.h"
#include "common/decide/stages.h"
#include "common/decide/victims.h"
#include "common/decide/wait_messages.h"

namespace gpuresv {
namespace {

bool is_pledged_to(const Reservation& pledge, const Waiting& job) {
    const auto& id = pledge.job.value_or(JobId{});
    return id == job.job->id || (id.number == job.job->id.number && id.task && contains(job.job->next_tasks, *id.task));
}

void withdraw(Pass& pass, const Reservation& pledge) {
    pass.pledges.erase(pledge.id);
    pass.change(pledge, [&](Reservation& gone) { pass.books.forget(gone.id); });
}

// The way to run that was pledged, confined to its nodes. Nothing if the job has since been changed.
std::optional<Option> pledged_option(const Pass& pass, const Waiting& job, const Reservation& pledge) {
    for (auto option : job.demand->options) {
        option.need.keep_only([&](const Slot& slot) {
            return contains(pledge.placement, pass.cluster().nodes[slot.node].share_of(slot.load));
        });
        if (!option.only_in_booking && option.need.any() && planned_length(pass, job, option) == pledge.span.length() &&
            pledge.payer.workspace == job.workspace->name)
            return option;
    }
    return std::nullopt;
}

// Whether its nodes will still be free for all of the lease, with nobody else stopped.
bool keep_nodes(Pass& pass, const Waiting& job, const Reservation& pledge, const View& view) {
    const auto slots = pass.slots(pledge.placement);
    const Time start = pass.now < pledge.span.start + start_allowance ? pledge.span.start : pass.now;
    const Interval span{start, start + pledge.span.length()};
    const Cause cause{Cause::Kind::lease, std::max(start, pass.now)};
    if (job.limited() || !pass.calendar.fits(slots, span, view) || harm_of_clearing(pass, slots, cause) != Harm{})
        return false;
    if (span != pledge.span || pledge.job != job.next_id())
        pass.change(pledge, [&](Reservation& edited) {
            edited.span = span;
            edited.job = job.next_id();
        });
    pass.verdicts.explain(*job.job, waiting_for_reclaim(pass, free_at(reclaim(pass, slots, cause))));
    pass.due(start);
    return true;
}

} // namespace

void pledge_lease(Pass& pass, const Waiting& job, const Opening& opening) {
    auto lease = draft_lease(pass, draft_run(pass, job, *opening.option, opening.slots), opening.span);
    lease.cost = lease.price_of(opening.span.until(opening.span.end - start_allowance), pass.zone());
    lease.placement = placement_of(opening.slots, pass.cluster());
    pass.add(std::move(lease));
    ++pass.active_tasks[job.job->id.number];
}

std::optional<Outcome> redeem_pledge(Pass& pass, Waiting& job) {
    const auto found = std::find_if(pass.pledges.begin(), pass.pledges.end(),
                                    [&](ReservationId id) { return is_pledged_to(*pass.books.find(id), job); });
    if (found == pass.pledges.end() || !has_next(pass, job))
        return std::nullopt;
    const auto& pledge = *pass.books.find(*found);
    auto option = pledged_option(pass, job, pledge);
    if (option && pass.config.app && app::refusal_of(pass, job, *option, pass.slots(pledge.placement)))
        option.reset();
    // All that is only planned or foreseen was weighed when the stop began.
    constexpr unsigned settled = Claim::notice | Claim::overstay;
    const auto gives_way = [id = format_as(pledge.id)](const Claim& claim) {
        return claim.kind == Claim::plan && (claim.owner == 0 || claim.owner == id);
    };
    // Until its victims are gone, the free GPUs beside them may be a booking's.
    const bool ready = option && !job.resting &&
                       (pass.now >= pledge.span.start || !pass.floor.has_leaver(pass.slots(pledge.placement)));
    if (const auto opening = ready ? opening_now(pass, job, {&*option}, true, settled, gives_way) : std::nullopt;
        opening && app::has_granted(pass, job, *opening)) {
        withdraw(pass, pledge);
        start_lease(pass, job, *opening);
        return Outcome::started;
    }
    const auto view = lease_view(pass, job.workspace->name, pledge.gpu_class()).without(settled).skipping(gives_way);
    if (!option || !keep_nodes(pass, job, pledge, view)) {
        withdraw(pass, pledge);
        return std::nullopt;
    }
    pass.pledges.erase(pledge.id);
    ++pass.active_tasks[job.job->id.number];
    ++job.handled;
    return Outcome::awaits_nodes;
}

void redeem_pledges(Pass& pass, std::vector<Waiting>& waiting) {
    std::set<ReservationId> of_gangs;
    for (auto job = waiting.begin(); job != waiting.end() && !pass.pledges.empty(); ++job) {
        while (job->job->leader == 0 && redeem_pledge(pass, *job)) {
        }
        // The components of a heterogeneous job are admitted together, in the queue.
        for (const auto id : pass.pledges)
            if (const auto& pledge = *pass.books.find(id); job->job->leader != 0 && is_pledged_to(pledge, *job) &&
                                                           !pass.due(pledge.span.start + pass.config.grace))
                of_gangs.insert(id);
    }
    for (const auto id : std::set(pass.pledges))
        if (!of_gangs.contains(id))
            withdraw(pass, *pass.books.find(id));
}

} // namespace gpuresv
