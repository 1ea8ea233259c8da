#include "common/bookings/changes.h"

#include "common/bookings/access.h"
#include "common/bookings/book.h"
#include "common/calendar/chain.h"
#include "common/calendar/repacking.h"
#include "common/charges/billing.h"
#include "common/rules/rules.h"

#include <fmt/core.h>

namespace gpuresv {
namespace {

void require_live_booking(const Board& board, const Reservation& reservation, const char* instead) {
    if (reservation.state != Reservation::State::live || reservation.span.end <= board.now)
        throw denied("already_over", fmt::format("The {} is already over.", reservation.title()));
    if (reservation.standing)
        throw denied("standing", "This is the workspace's guaranteed_gpus, which only gpuresv.toml can change.");
    if (reservation.job)
        throw denied("not_a_booking",
                     fmt::format("The {} belongs to job {}. {}", reservation.title(), reservation.job->text(),
                                 fmt::format(fmt::runtime(instead), reservation.job->text())));
    if (reservation.is_remote())
        throw denied("not_a_booking", fmt::format("The {} belongs to a job of another cluster, and is no booking.",
                                                  reservation.title()));
}

// Takes the booking out of its jobs' chains. Those that are in it now must move or stop.
void evict(Board& board, const Reservation& booking, const Cause& cause) {
    for (const auto* run : board.runs_in(booking)) {
        board.change(*run, [&](Run& edited) {
            const auto link = std::find_if(edited.chain.begin(), edited.chain.end(),
                                           [&](const Link& candidate) { return candidate.booking == booking.id; });
            // A lease that draws on a standing booking is paid for, and outlives it.
            if (booking.standing) {
                for (auto& drawing : edited.chain)
                    drawing.booking = drawing.booking == booking.id ? ReservationId::none : drawing.booking;
                return;
            }
            const Time from = std::max(board.now, link->span.start);
            cut_chain(board, edited, from);
            if (from == board.now)
                edited.cause = cause;
        });
    }
}

} // namespace

Su penalty_after(Duration delay, const World& world, const Reservation& booking) {
    if (world.now - booking.created < world.config.undo_window || booking.degraded(world.now))
        return Su::zero;
    const auto penalty = penalty_for(booking.span, world.now + delay);
    return penalty.of(booking.price_of(penalty.hours, world.zone()));
}

Reservation end_booking(Board& board, const Reservation& booking, Reservation::State state, const std::string& actor,
                        bool penalise) {
    evict(board, booking, {.kind = Cause::Kind::cancelled, .needed = board.now, .booking = booking.id});
    const Su penalty = penalise ? penalty_after(0s, board, booking) : Su::zero;
    Reservation ended;
    board.change(booking, [&](Reservation& edited) {
        ended = end_reservation(board.books, edited.id, state, {board.now, "refund", actor}, board.zone(), penalty);
    });
    return ended;
}

Books::List to_cancel(const Board& board, const Person& person, const Reservation& booking, bool series) {
    require(&booking, booking.id, Access::full, person, board.config);
    Books::List doomed;
    if (series && booking.series != ReservationId::none)
        for (const auto* other : board.books.of_user(booking.payer.user))
            if (other->series == booking.series && other->span.start >= booking.span.start &&
                other->span.end > board.now)
                doomed.push_back(other);
    if (doomed.empty()) {
        require_live_booking(board, booking, "It ends with the job: scancel {}.");
        doomed.push_back(&booking);
    }
    return doomed;
}

std::vector<Reservation> cancel(Board& board, const Person& person, const Reservation& booking, bool series) {
    const bool by_owner = person.uid == booking.payer.user;
    std::vector<Reservation> cancelled;
    for (const auto* one : to_cancel(board, person, booking, series)) {
        if (!by_owner)
            board.tell(*one, Code::ReservationCancelled,
                       fmt::format("Your {} was cancelled by {}.", one->summary(board.zone()), person.name));
        cancelled.push_back(
            end_booking(board, *one, Reservation::State::cancelled, person.name, pays_penalties(person)));
    }
    return cancelled;
}

bool lengthen(Board& board, const Reservation& booking, Time end) {
    auto longer = booking;
    longer.span.end = end;
    const Interval added{booking.span.end, end};
    auto wish = wish_of(board, longer);
    for (const auto* run : board.runs_in(booking))
        wish.view = wish.view.skipping(run_claims, format_as(run->id));
    auto in_place = wish;
    in_place.span = added;
    // Nobody is sold more of what is degraded, but a reservation app has sold it already.
    if ((booking.degraded(board.now) && !board.config.app) ||
        !clear_by_repacking(board, board.slots(booking.placement), in_place)) {
        if (board.has_runs(booking) || !move_whole(board, booking, wish))
            return false;
    }
    board.change(booking, [&](Reservation& edited) { edited.span.end = end; });
    // The room was found on the footing that its jobs stay in it, also those with a lease to follow.
    for (const auto* run : board.runs_in(booking)) {
        const auto ends_with_it = [&](const Link& link) {
            return link.booking == booking.id && link.span.end == added.start;
        };
        if (const auto span = usable_span(board, *run, booking, added.start);
            !span.empty() && run->guarantee > added.start &&
            std::any_of(run->chain.begin(), run->chain.end(), ends_with_it))
            board.change(*run, [&](Run& edited) { link_to(board, edited, booking, span); });
    }
    return true;
}

void extend(Board& board, const Person& person, const Reservation& booking, Duration more) {
    require(&booking, booking.id, Access::full, person, board.config);
    require_live_booking(board, booking, "Use 'gpuresv extend --job {}'.");
    if (more <= 0s)
        throw malformed("--by must be longer than 0.");
    auto longer = booking;
    longer.span.end += more;
    const Interval added{booking.span.end, longer.span.end};
    const Su extra = longer.price_of(added, board.zone());
    if (auto refusal = check_rules(board, board.books, person, longer, extra))
        throw std::move(*refusal);
    if (!lengthen(board, booking, added.end)) {
        const Time next =
            earliest_start(board, wish_of(board, {.gpus = booking.gpus, .span = added, .shape = booking.shape}));
        throw denied_for_now("capacity_physical",
                             fmt::format("The {} cannot be extended to {}: its GPUs are promised to others.{}",
                                         booking.title(), board.zone().text(added.end),
                                         next < never ? " The next slot for a separate booking starts at " +
                                                            board.zone().text(next) + '.'
                                                      : ""),
                             next < never ? std::optional(next) : std::nullopt);
    }
    reprice(board.books, booking.id, booking.cost + extra, {board.now, "extended", person.name});
}

const Reservation& extend_job(Board& board, const Person& person, const Run& run, Duration more) {
    const auto job = run.job.text();
    if (more <= 0s)
        throw malformed("--by must be longer than 0.");
    if (run.best_effort)
        throw denied("best_effort", fmt::format("Job {} is best-effort, so it has no guarantee to extend.", job));
    if (run.deadline)
        throw denied("stopping", fmt::format("It is too late: job {} is already being stopped.", job));
    const Time from = std::max(board.now, run.guarantee);
    if (from >= run.limit_end)
        throw denied(
            "time_limit",
            fmt::format("Job {} is already guaranteed up to its time limit, {}, which only an administrator can raise.",
                        job, board.zone().text(run.limit_end)));
    const Interval span{from, std::min(from + more, run.limit_end)};
    if (auto refusal = check_follow_on(board, run, person, span.end))
        throw Refusal(refusal->kind, refusal->code, fmt::format("Job {} cannot be extended. {}", job, refusal->what()),
                      refusal->retryable, refusal->not_before);
    board.change(run, [&](Run& edited) {
        advance_chain(board, edited, board.now);
        bill_overstay(board, edited, board.now);
        edited.cause.reset();
        append_lease(board, edited, draft_lease(board, edited, span), person.name);
    });
    board.tell(
        run, Code::RuntimeGuaranteed,
        fmt::format("Extended by {}: guaranteed until {}.", duration_text(span.length()), board.zone().text(span.end)));
    return *board.books.find(run.chain.back().reservation);
}

void hand_over(Board& board, const Reservation& booking, const Payer& owner) {
    evict(board, booking,
          {.kind = Cause::Kind::reassigned, .needed = board.now, .booking = booking.id, .new_owner = owner.user_name});
    board.books.hand_over(booking.id, owner);
    auto& edited = board.books.edit(booking.id);
    edited.idle_since = std::max(booking.span.start, board.now);
    edited.no_show_warned.reset();
}

void adopt(Board& board, const Person& person, const Reservation& booking) {
    require(&booking, booking.id, Access::outline, person, board.config);
    require_live_booking(board, booking, "Only a booking can be adopted, not what job {} holds.");
    const auto* workspace = board.config.workspace(booking.payer.workspace);
    if (!workspace || !workspace->team_mode)
        throw forbidden(fmt::format("Workspace {} is not in team mode, so its bookings cannot be adopted.",
                                    quote(booking.payer.workspace)));
    if (booking.payer.team || booking.payer.user == person.uid)
        throw denied("already_yours", fmt::format("Your jobs can already use {}.", booking.title()));
    check_count(board, person, 1);

    auto adopted = booking;
    adopted.payer = {workspace->name, person.uid, person.name};
    const Su remaining = booking.price_of({board.now, never}, board.zone());
    board.books.append(entry_for(booking, -remaining, {board.now, "adopted", person.name}));
    auto rest = adopted;
    rest.span = booking.span.from(board.now);
    rest.cost = remaining;
    if (auto refusal = check_rules(board, board.books, person, rest, remaining))
        throw std::move(*refusal);
    board.books.append(entry_for(adopted, remaining, {board.now, "adopted", person.name}));

    board.tell(booking, Code::ReservationReassigned,
               fmt::format("Your {} was adopted by {}. You are refunded {}.", booking.summary(board.zone()),
                           person.name, su_text(remaining)));
    hand_over(board, booking, adopted.payer);
}

Reservation waive(Board& board, const Person& person, Reservation booking, bool pool) {
    using Waived = Reservation::Waived;
    require(&booking, booking.id, Access::full, person, board.config);
    if (role_of(person, booking.payer.workspace, board.config) != Role::manager)
        throw forbidden(
            fmt::format("Only a manager of workspace {} may waive a penalty.", quote(booking.payer.workspace)));
    if (pool ? !person.administrator : booking.payer.team)
        throw forbidden(
            "Only an administrator may waive the pool's part of a penalty, which for a team booking is all of it.");
    const auto wanted = pool ? Waived::member_and_pool : Waived::member;
    if (booking.penalty == Su::zero || booking.waived >= wanted)
        throw denied("no_penalty", fmt::format("The {} has no penalty to waive.", booking.title()));
    auto entry = entry_for(booking, -booking.penalty, {board.now, "waived", person.name});
    entry.member = booking.waived == Waived::nothing ? entry.member : Su::zero;
    entry.pool = pool ? entry.pool : Su::zero;
    board.books.append(entry);
    booking.waived = wanted;
    board.books.close(booking);
    return booking;
}

} // namespace gpuresv
