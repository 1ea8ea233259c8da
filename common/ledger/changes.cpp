#include "common/ledger/changes.h"

#include "common/calendar/moving.h"
#include "common/ledger/billing.h"
#include "common/ledger/book.h"
#include "common/ledger/chain.h"
#include "common/policy/workspace_rules.h"

#include <fmt/core.h>

namespace gpuresv {
namespace {

void require_live_booking(const Schedule& schedule, const Reservation& reservation, const char* instead) {
    if (reservation.state != Reservation::State::live || reservation.span.end <= schedule.now)
        throw denied("already_over", fmt::format("The {} is already over.", reservation.title()));
    if (reservation.is_quota())
        throw denied("standing", "This is the workspace's guaranteed_gpus, which only gpuresv.toml can change.");
    if (reservation.holder().job)
        throw denied("not_a_booking",
                     fmt::format("The {} belongs to job {}. {}", reservation.title(), reservation.holder().job->text(),
                                 fmt::format(fmt::runtime(instead), reservation.holder().job->text())));
    if (reservation.is_remote())
        throw denied("not_a_booking", fmt::format("The {} belongs to a job of another cluster, and is no booking.",
                                                  reservation.title()));
}

// Takes the booking out of its jobs' chains. Those that are in it now must move or stop.
void evict(Schedule& schedule, const Reservation& booking, const Cause& cause) {
    for (const auto* run : schedule.runs_in(booking)) {
        schedule.change(*run, [&](Run& edited) {
            const auto link = std::find_if(edited.chain.begin(), edited.chain.end(),
                                           [&](const Link& candidate) { return candidate.booking == booking.id; });
            // A lease that draws on a quota is paid for, and outlives it.
            if (booking.is_quota()) {
                for (auto& drawing : edited.chain)
                    drawing.booking = drawing.booking == booking.id ? ReservationId::none : drawing.booking;
                return;
            }
            const Time from = std::max(schedule.now, link->span.start);
            cut_chain(schedule, edited, from);
            if (from == schedule.now)
                edited.set_cause(cause);
        });
    }
}

} // namespace

Su penalty_after(Duration delay, const World& world, const Reservation& booking) {
    if (world.now - booking.created < world.config.undo_window || booking.degraded(world.now))
        return Su::zero;
    const auto penalty = penalty_for(booking.span, world.now + delay);
    return penalty.of(price_of(booking, penalty.hours, world.zone()));
}

Reservation end_booking(Schedule& schedule, const Reservation& booking, Reservation::State state,
                        const std::string& actor, bool penalise) {
    evict(schedule, booking, {.kind = Cause::Kind::cancelled, .needed = schedule.now, .booking = booking.id});
    const Su penalty = penalise ? penalty_after(0s, schedule, booking) : Su::zero;
    Reservation ended;
    schedule.change(booking, [&](Reservation& edited) {
        ended = end_reservation(schedule.ledger, edited.id, state, {schedule.now, "refund", actor}, schedule.zone(),
                                penalty);
    });
    return ended;
}

LedgerCache::List to_cancel(const Schedule& schedule, const Person& person, const Reservation& booking, bool series) {
    require(&booking, booking.id, Access::full, person, schedule.config);
    LedgerCache::List doomed;
    if (series && booking.booking().series != ReservationId::none)
        for (const auto* other : schedule.ledger.of_user(booking.payer.user))
            if (other->booking().series == booking.booking().series && other->span.start >= booking.span.start &&
                other->span.end > schedule.now)
                doomed.push_back(other);
    if (doomed.empty()) {
        require_live_booking(schedule, booking, "It ends with the job: scancel {}.");
        doomed.push_back(&booking);
    }
    return doomed;
}

std::vector<Reservation> cancel(Schedule& schedule, const Person& person, const Reservation& booking, bool series) {
    const bool by_owner = person.uid == booking.payer.user;
    std::vector<Reservation> cancelled;
    for (const auto* one : to_cancel(schedule, person, booking, series)) {
        if (!by_owner)
            schedule.tell(*one, Code::ReservationCancelled,
                          fmt::format("Your {} was cancelled by {}.", one->summary(schedule.zone()), person.name));
        cancelled.push_back(
            end_booking(schedule, *one, Reservation::State::cancelled, person.name, pays_penalties(person)));
    }
    return cancelled;
}

bool lengthen(Schedule& schedule, const Reservation& booking, Time end) {
    auto longer = booking;
    longer.span.end = end;
    const Interval added{booking.span.end, end};
    auto placing = placement_request(schedule, longer);
    for (const auto* run : schedule.runs_in(booking))
        if (!run->is_in_other_booking(booking.id, added))
            placing.view = placing.view.skipping(run->id);
    auto in_place = placing;
    in_place.span = added;
    in_place.view.expects_returns = !schedule.has_runs(booking);
    const auto slots = schedule.slots(booking.placement);
    // Nobody is sold more of what is degraded, but a reservation app has sold it already.
    if ((booking.degraded(schedule.now) && !schedule.config.app) ||
        !std::ranges::all_of(slots, [&](const Slot& slot) { return placing.bookable.allows(slot.node); }) ||
        !clear_by_repacking(schedule, slots, in_place)) {
        if (schedule.has_runs(booking) || !move_whole(schedule, booking, placing))
            return false;
    }
    schedule.change(booking, [&](Reservation& edited) { edited.span.end = end; });
    // The room was found on the footing that its jobs stay in it, also those with a lease to follow.
    for (const auto* run : schedule.runs_in(booking)) {
        const auto ends_with_it = [&](const Link& link) {
            return link.booking == booking.id && link.span.end == added.start;
        };
        if (const auto span = usable_span(schedule, *run, booking, added.start);
            !span.empty() && run->guarantee > added.start &&
            std::any_of(run->chain.begin(), run->chain.end(), ends_with_it))
            schedule.change(*run, [&](Run& edited) { link_to(schedule, edited, booking, span); });
    }
    return true;
}

void extend(Schedule& schedule, const Person& person, const Reservation& booking, Duration more) {
    require(&booking, booking.id, Access::full, person, schedule.config);
    require_live_booking(schedule, booking, "Use 'gpuresv extend --job {}'.");
    if (more <= 0s)
        throw malformed("--by must be longer than 0.");
    auto longer = booking;
    longer.span.end += more;
    const Interval added{booking.span.end, longer.span.end};
    const Su extra = price_of(longer, added, schedule.zone());
    if (auto refusal = check_rules(schedule, schedule.ledger, person, longer, extra))
        throw std::move(*refusal);
    check_bookable(schedule, longer);
    if (!lengthen(schedule, booking, added.end)) {
        const Time next = earliest_start(
            schedule,
            placement_request(schedule,
                              {.payer = booking.payer, .gpus = booking.gpus, .span = added, .shape = booking.shape}));
        throw denied_for_now("capacity_physical",
                             fmt::format("The {} cannot be extended to {}: its GPUs are promised to others.{}",
                                         booking.title(), schedule.zone().text(added.end),
                                         next < never ? " The next slot for a separate booking starts at " +
                                                            schedule.zone().text(next) + '.'
                                                      : ""),
                             next < never ? std::optional(next) : std::nullopt);
    }
    reprice(schedule.ledger, booking.id, booking.cost + extra, {schedule.now, "extended", person.name});
}

const Reservation& extend_job(Schedule& schedule, const Person& person, const Run& run, Duration more) {
    const auto job = run.job.text();
    if (more <= 0s)
        throw malformed("--by must be longer than 0.");
    if (run.best_effort)
        throw denied("best_effort", fmt::format("Job {} is best-effort, so it has no guarantee to extend.", job));
    if (run.preemptable_from)
        throw denied(
            "preemptable",
            fmt::format("The partition or QOS of job {} lets Slurm preempt it, so no lease would guarantee it more.",
                        job));
    if (run.stopping())
        throw denied("stopping", fmt::format("It is too late: job {} is already being stopped.", job));
    const Time from = std::max(schedule.now, run.guarantee);
    if (from >= run.limit_end)
        throw denied(
            "time_limit",
            fmt::format("Job {} is already guaranteed up to its time limit, {}, which only an administrator can raise.",
                        job, schedule.zone().text(run.limit_end)));
    const Interval span{from, std::min(from + more, run.limit_end)};
    if (auto refusal = check_follow_on(schedule, run, person, span.end))
        throw Refusal(refusal->kind, refusal->code, fmt::format("Job {} cannot be extended. {}", job, refusal->what()),
                      refusal->retryable, refusal->not_before);
    schedule.change(run, [&](Run& edited) {
        advance_chain(schedule, edited, schedule.now);
        bill_overstay(schedule, edited, schedule.now);
        edited.drop_cause();
        append_lease(schedule, edited, draft_lease(schedule, edited, span), person.name);
    });
    schedule.tell(run, Code::RuntimeGuaranteed,
                  fmt::format("Extended by {}: guaranteed until {}.", duration_text(span.length()),
                              schedule.zone().text(span.end)));
    return *schedule.ledger.find(run.chain.back().reservation);
}

void hand_over(Schedule& schedule, const Reservation& booking, const Payer& owner) {
    evict(
        schedule, booking,
        {.kind = Cause::Kind::reassigned, .needed = schedule.now, .booking = booking.id, .new_owner = owner.user_name});
    schedule.ledger.hand_over(booking.id, owner);
    auto& edited = schedule.ledger.edit(booking.id);
    edited.edit_booking().idle_since = std::max(booking.span.start, schedule.now);
    edited.edit_booking().no_show_warned.reset();
}

void adopt(Schedule& schedule, const Person& person, const Reservation& booking) {
    require(&booking, booking.id, Access::outline, person, schedule.config);
    require_live_booking(schedule, booking, "Only a booking can be adopted, not what job {} holds.");
    const auto* workspace = schedule.config.workspace(booking.payer.workspace);
    if (!workspace || !workspace->team_mode)
        throw forbidden(fmt::format("Workspace {} is not in team mode, so its bookings cannot be adopted.",
                                    quote(booking.payer.workspace)));
    if (booking.payer.team || booking.payer.user == person.uid)
        throw denied("already_yours", fmt::format("Your jobs can already use {}.", booking.title()));
    check_count(schedule, person, 1);

    auto adopted = booking;
    adopted.payer = {workspace->name, person.uid, person.name};
    check_bookable(schedule, adopted);
    const Bookable bookable(schedule, adopted);
    for (const auto& slot : schedule.slots(booking.placement))
        if (!bookable.allows(slot.node))
            throw denied("partition_not_bookable",
                         fmt::format("The {} lies on node {}, which you may not book.", booking.title(),
                                     schedule.cluster().nodes[slot.node].name));
    const Su remaining = price_of(booking, {schedule.now, never}, schedule.zone());
    schedule.ledger.append(entry_for(booking, -remaining, {schedule.now, "adopted", person.name}));
    auto rest = adopted;
    rest.span = booking.span.from(schedule.now);
    rest.cost = remaining;
    if (auto refusal = check_rules(schedule, schedule.ledger, person, rest, remaining))
        throw std::move(*refusal);
    schedule.ledger.append(entry_for(adopted, remaining, {schedule.now, "adopted", person.name}));

    schedule.tell(booking, Code::ReservationReassigned,
                  fmt::format("Your {} was adopted by {}. You are refunded {}.", booking.summary(schedule.zone()),
                              person.name, su_text(remaining)));
    hand_over(schedule, booking, adopted.payer);
}

Reservation waive(Schedule& schedule, const Person& person, Reservation booking, bool pool) {
    using Waived = Reservation::Waived;
    require(&booking, booking.id, Access::full, person, schedule.config);
    if (role_of(person, booking.payer.workspace, schedule.config) != Role::manager)
        throw forbidden(
            fmt::format("Only a manager of workspace {} may waive a penalty.", quote(booking.payer.workspace)));
    if (pool ? !person.administrator : booking.payer.team)
        throw forbidden(
            "Only an administrator may waive the pool's part of a penalty, which for a team booking is all of it.");
    const auto wanted = pool ? Waived::member_and_pool : Waived::member;
    if (booking.penalty == Su::zero || booking.waived >= wanted)
        throw denied("no_penalty", fmt::format("The {} has no penalty to waive.", booking.title()));
    auto entry = entry_for(booking, -booking.penalty, {schedule.now, "waived", person.name});
    entry.member = booking.waived == Waived::nothing ? entry.member : Su::zero;
    entry.pool = pool ? entry.pool : Su::zero;
    schedule.ledger.append(entry);
    booking.waived = wanted;
    schedule.ledger.close(booking);
    return booking;
}

} // namespace gpuresv
