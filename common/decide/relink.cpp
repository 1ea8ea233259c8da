// Moves running jobs into bookings, and lets guarantees grow into the bookings that follow.
#include "common/calendar/moving.h"
#include "common/decide/messages.h"
#include "common/decide/stages.h"

#include <fmt/core.h>

namespace gpuresv {
namespace {

bool try_link(Pass& pass, const AwaitedGpus& awaited, const Run& run, const Reservation& booking, Time from) {
    const auto span = usable_span(pass, run, booking, from);
    const auto slots = pass.slots(run);
    if (span.empty() || slots.size() != run.placement.size() || total_of(run.gpus) > booking.gpu_total() ||
        !within_per_user_limit(pass, awaited, booking, run.payer.user, total_of(run.gpus), from, run.id) ||
        (booking.is_quota() && !pool_can_pay(pass, run, span)))
        return false;
    // A reservation app's lease cannot go on after the booking.
    if (!pass.backend.may_change_leases() && span.end < run.guarantee)
        return false;
    const auto others = View{claims::firm_or_planned}.skipping(claims::booking, booking.id).skipping(run.id);
    const auto fits = [&] { return pass.calendar.fits(slots, span.until(run.limit_end), others); };
    if (!has_room(pass, booking, slots, from, run.id)) {
        // Other bookings may make way for it, but nothing else will.
        if (run.is_in_other_booking(booking.id, span) ||
            !pass.calendar.fits(slots, span.until(run.limit_end), others.without(claims::booking)) ||
            !migrate(pass, booking, slots, from, run.id))
            return false;
    }
    if (!fits())
        return false;
    pass.change(run, [&](Run& edited) {
        edited.drop_cause();
        link_to(pass, edited, booking, span);
    });
    return true;
}

// The user's own bookings go first, then the team's, and guaranteed GPUs, which are paid by use, last.
const Reservation* link_at(Pass& pass, const AwaitedGpus& awaited, const Run& run, Time from,
                           const std::function<bool(const Reservation&)>& may_use) {
    if (run.limit_end <= from || run.gpus.size() != 1)
        return nullptr;
    auto bookings = pass.ledger.bookings_for(run.payer.user, run.payer.workspace);
    std::stable_partition(bookings.begin(), bookings.end(),
                          [](const Reservation* booking) { return !booking->is_quota(); });
    for (const auto* booking : bookings) {
        if (booking->span.start > std::max(from, pass.timers.next()) ||
            !booking->serves(run.payer.user, run.payer.workspace) ||
            booking->gpu_class() != run.gpus.front().gpu_class || !may_use(*booking))
            continue;
        pass.timers.set(booking->span.start);
        if (booking->span.contains(from) && (run.evicted() || !pass.being_cleared.contains(booking->id)) &&
            role_of(pass.people(run.payer.user), run.payer.workspace, pass.config) != Role::outsider &&
            try_link(pass, awaited, run, *booking, from))
            return booking;
    }
    return nullptr;
}

void move_into_open_booking(Pass& pass, const Run& run, const std::vector<const Job*>& naming) {
    const bool on_lease = run.on_lease();
    if (!run.chain.empty() && !on_lease)
        return;
    const bool overstaying = !on_lease && !run.evicted();
    const auto from = fmt::format("{} {}", on_lease || !(run.last_was_booking || run.evicted()) ? "lease" : "booking",
                                  run.reservation());
    const auto why = on_lease      ? std::string("which opened over the lease; the lease is not charged for that time")
                     : overstaying ? "after overstaying by " + duration_text(pass.now - run.guarantee)
                                   : "because the job lost " + from;
    // A job on a lease is safe as it is, so it leaves the booking to a job that has nowhere else to go.
    const auto may_use = [&](const Reservation& booking) {
        return !on_lease || (!booking.is_quota() && std::none_of(naming.begin(), naming.end(), [&](const Job* job) {
            return booking.answers_to(job->state->request.booking) && booking.serves(job->user, run.payer.workspace);
        }));
    };
    if (const auto* booking = link_at(pass, {}, run, pass.now, may_use)) {
        grow_guarantee(pass, {}, run);
        pass.announce(run, overstaying ? Code::OverstayRelinked : Code::ReservationRelinked,
                      fmt::format("Moved from {} to {}, {}. {}", from, booking->title(), why,
                                  guarantee_message(pass, pass.ledger, run)));
    }
}

// A booking may have been placed over its owner's jobs, on the footing that they move into it. They go before all
// others.
std::vector<const Run*> in_relinking_order(const Pass& pass) {
    std::map<RunId, int> gpus_beneath;
    auto runs = pass.all_runs();
    for (const auto* run : runs)
        for (const auto* booking : pass.ledger.bookings_of(run->payer.user))
            if ((booking->span.contains(pass.now) || booking->span.start == run->guarantee) &&
                !pass.has_runs(*booking) && !run->placement.empty() &&
                gpus_on(booking->placement, run->placement.front().node) > 0)
                gpus_beneath[run->id] = total_of(run->gpus);
    std::stable_sort(runs.begin(), runs.end(), [&](const Run* left, const Run* right) {
        return gpus_beneath[left->id] > gpus_beneath[right->id];
    });
    return runs;
}

} // namespace

bool within_per_user_limit(const Pass& pass, const AwaitedGpus& awaited, const Reservation& booking, Uid user, int gpus,
                           Time from, RunId except) {
    if (booking.booking().per_user == 0)
        return true;
    if (const auto waiting = awaited.by_user.find({booking.id, user}); waiting != awaited.by_user.end())
        gpus += waiting->second;
    for (const auto* run : pass.runs_in(booking))
        if (run->id != except && run->payer.user == user && run->guarantee > from)
            gpus += total_of(run->gpus);
    return gpus <= booking.booking().per_user;
}

void grow_guarantee(Pass& pass, const AwaitedGpus& awaited, const Run& run) {
    while (!run.chain.empty() && !run.is_preemptable()) {
        const auto& last = run.chain.back();
        // The next piece of a stay on guaranteed GPUs is taken before the job would have to be warned.
        const bool renews = last.is_lease() && pass.ledger.find(last.reservation)->payer.team &&
                            pass.timers.reached_or_set(run.guarantee - pass.lead());
        if (!link_at(pass, awaited, run, run.guarantee,
                     [&](const Reservation& booking) { return renews || !booking.is_quota(); }))
            return;
    }
}

void relink_runs(Pass& pass) {
    std::vector<const Job*> naming;
    for (const auto& job : pass.seen.jobs)
        if (job.phase == Job::Phase::pending && job.state && !job.state->request.booking.empty() &&
            job.state->hold == Hold::none && job.dependency.empty() && job.not_before <= pass.now)
            naming.push_back(&job);
    for (const auto* run : in_relinking_order(pass)) {
        if (!run->running() || run->best_effort || run->stopping())
            continue;
        move_into_open_booking(pass, *run, naming);
        const Time before = run->guarantee;
        grow_guarantee(pass, {}, *run);
        if (run->guarantee > before)
            pass.tell(*run, Code::RuntimeGuaranteed,
                      fmt::format("Its guarantee grew by {}. {}", duration_text(run->guarantee - before),
                                  guarantee_message(pass, pass.ledger, *run)));
    }
}

} // namespace gpuresv
