#include "common/calendar/chain.h"

#include "common/charges/billing.h"
#include "common/rules/rules.h"

#include <fmt/core.h>

namespace gpuresv {
namespace {

void retire(Board& board, Run& run, const Link& link, Time time) {
    const auto* reservation = board.books.find(link.reservation);
    const auto used = link.span.from(run.since).until(time);
    const bool reached = time >= link.span.start;
    // Also for a job that is still starting, because Slurm may start it though its booking has just been cancelled.
    if (reached) {
        run.last = reservation->id;
        run.last_start = reservation->span.start;
        run.last_was_booking = link.booking != ReservationId::none;
        run.last_was_team = reservation->payer.team;
    }
    if (reached && run.running())
        board.books.append(
            Use{link.is_lease() ? Use::Kind::lease : Use::Kind::booking, run.payer, used, total_of(run.gpus)});
    if (!link.is_lease())
        return;
    if (!reservation->billed)
        board.books.forget(link.reservation);
    else
        end_reservation(board.books, link.reservation,
                        reached ? Reservation::State::ended : Reservation::State::cancelled,
                        {std::min(time, link.span.end), "refund"}, board.zone());
}

Reservation draft_pool_lease(const World& world, const Run& run, Interval span) {
    auto lease = draft_lease(world, run, span);
    lease.payer.team = true;
    return lease;
}

void append_booking(Run& run, const Reservation& booking, Interval span) {
    if (!run.chain.empty() && run.chain.back().reservation == booking.id)
        run.chain.back().span.end = span.end;
    else
        run.chain.push_back({booking.id, booking.id, span});
    run.guarantee = span.end;
}

// Links with a copy of their reservations, so that they can be cut off and added again.
using SavedLinks = std::vector<std::pair<Link, Reservation>>;

SavedLinks links_from(const Board& board, const Run& run, Time time) {
    SavedLinks links;
    for (const auto& link : run.chain)
        if (link.span.end > time)
            links.emplace_back(Link{link.reservation, link.booking, link.span.from(time)},
                               *board.books.find(link.reservation));
    return links;
}

void append_again(Board& board, Run& run, const SavedLinks& links) {
    for (auto [link, rest] : links) {
        if (!link.is_lease()) {
            append_booking(run, rest, link.span);
            continue;
        }
        rest.id = ReservationId::none;
        rest.billed = false;
        rest.span = link.span;
        rest.cost = rest.price_of(rest.span, board.zone());
        append_lease(board, run, std::move(rest));
    }
}

} // namespace

const Reservation* standing_booking(const Books& books, const std::string& workspace, const std::string& gpu_class) {
    for (const auto* booking : books.team_bookings(workspace))
        if (booking->standing && booking->gpu_class() == gpu_class)
            return booking;
    return nullptr;
}

View lease_view(const Board& board, const std::string& workspace, const std::string& gpu_class) {
    const View view{prior_claims | Claim::notice | Claim::overstay};
    const auto* standing = standing_booking(board.books, workspace, gpu_class);
    return standing ? view.skipping(Claim::booking, format_as(standing->id)) : view;
}

Reservation draft_lease(const World& world, const Run& run, Interval span) {
    Reservation lease{.kind = Reservation::Kind::lease,
                      .payer = run.payer,
                      .gpus = run.gpus,
                      .span = span,
                      .created = world.now,
                      .pricing = pricing_of(run.gpus, world.config),
                      .job = run.job};
    lease.cost = lease.price_of(span, world.zone());
    return lease;
}

void append_lease(Board& board, Run& run, Reservation lease, const std::string& actor) {
    const auto* standing = standing_booking(board.books, run.payer.workspace, lease.gpu_class());
    const auto shares_a_node = [&](const Share& share) { return gpus_on(standing->placement, share.node) > 0; };
    // A member's own lease takes guaranteed GPUs only where the calendar has no others for it.
    const bool draws =
        standing && std::any_of(run.placement.begin(), run.placement.end(), shares_a_node) &&
        (lease.payer.team || !board.calendar.fits(board.slots(run.placement), lease.span, {prior_claims}));
    const auto& added = board.books.add(std::move(lease));
    run.chain.push_back({added.id, draws ? standing->id : ReservationId::none, added.span});
    run.guarantee = added.span.end;
    if (run.running())
        bill(board.books, added.id, {board.now, "leased", actor});
}

Interval usable_span(const Board& board, const Run& run, const Reservation& booking, Time from) {
    auto span = booking.span.from(from).until(board.calendar.next(board.slots(run.placement), Claim::window, from));
    if (!booking.standing)
        return span;
    const auto* workspace = board.config.workspace(run.payer.workspace);
    // One that has no time limit is guaranteed piece by piece, because each piece is paid ahead.
    const auto piece = std::min(workspace->max_lease, board.config.default_runtime + board.lead());
    const bool limited = run.limit_end <= from + workspace->max_lease;
    return span.until(limited ? run.limit_end : from + piece);
}

void link_to(Board& board, Run& run, const Reservation& booking, Interval span) {
    const Time reached = run.guarantee;
    const auto later = links_from(board, run, span.end);
    bill_overstay(board, run, span.start);
    if (reached > span.start)
        cut_chain(board, run, span.start);

    if (booking.standing)
        append_lease(board, run, draft_pool_lease(board, run, span));
    else
        append_booking(run, booking, span);
    append_again(board, run, later);
}

void shrink_to(Board& board, Run& run, const Placement& kept) {
    // A reservation app's lease cannot be made smaller.
    if (board.config.app) {
        run.gpus = gpus_of(run.placement = kept);
        return;
    }
    auto later = links_from(board, run, board.now);
    advance_chain(board, run, board.now);
    bill_overstay(board, run, board.now);
    cut_chain(board, run, board.now);
    run.placement = kept;
    run.gpus = gpus_of(kept);
    for (auto& [link, reservation] : later) {
        if (!link.is_lease())
            continue;
        reservation.gpus = run.gpus;
        if (!reservation.pricing.empty())
            reservation.pricing = pricing_of(run.gpus, board.config);
    }
    append_again(board, run, later);
}

bool pool_can_pay(const Board& board, const Run& run, Interval span) {
    const auto lease = draft_pool_lease(board, run, span);
    return !check_rules(board, board.books, board.people(run.payer.user), lease, lease.cost);
}

std::optional<Refusal> check_follow_on(const Board& board, const Run& run, const Person& asker, Time until) {
    const Interval span{std::max(board.now, run.guarantee), until};
    if (board.config.app)
        return kept_by_app(board.config);
    if (!board.config.leases)
        return denied("leases_off", "Leases are turned off on this cluster. Book the time instead.");
    const auto lease = draft_lease(board, run, span);
    if (auto refusal = check_rules(board, board.books, asker, lease, lease.cost))
        return refusal;
    const auto view = lease_view(board, run.payer.workspace, lease.gpu_class()).skipping(run_claims, format_as(run.id));
    Time possible = span.end;
    for (const auto& slot : board.slots(run.placement))
        possible = std::min(possible, board.calendar.fits_until(slot, span, view));
    if (possible == span.end)
        return std::nullopt;
    return denied_for_now(
        "capacity_physical",
        fmt::format("Its GPUs are promised to others from {}.{}", board.zone().text(possible),
                    possible > span.start ? " The most is " + duration_text(possible - span.start) + '.' : ""));
}

void advance_chain(Board& board, Run& run, Time time) {
    while (!run.chain.empty() && run.chain.front().span.end <= time) {
        retire(board, run, run.chain.front(), time);
        run.chain.erase(run.chain.begin());
    }
}

void cut_chain(Board& board, Run& run, Time time) {
    advance_chain(board, run, std::min(time, board.now));
    while (!run.chain.empty() && run.chain.back().span.end > time) {
        // A link that begins just then was never reached, unless it is the only one that the job has had.
        const bool unreached = run.chain.size() > 1 && run.chain.back().span.start >= time;
        retire(board, run, run.chain.back(), unreached ? std::min(board.now, time - 1s) : time);
        run.chain.pop_back();
    }
    if (time < run.guarantee)
        run.revoked_guarantee = std::max(run.revoked_guarantee, std::exchange(run.guarantee, time));
}

void bill_overstay(Board& board, Run& run, Time time) {
    const Interval span{std::max({run.since, run.guarantee, run.overstay_billed}), std::min(time, run.limit_end)};
    if (span.empty() || !run.running() || run.best_effort)
        return;
    run.overstay_billed = span.end;
    Reservation last{.id = run.last, .payer = run.payer, .span = {run.last_start, run.guarantee}};
    last.payer.team = run.last_was_team;
    const Su cost =
        scaled(price(pricing_of(run.gpus, board.config), span, board.zone()), board.config.overstay_rate, milli_one);
    board.books.append(entry_for(last, cost, {board.now, "overstay"}));
    board.books.append(Use{Use::Kind::overstay, run.payer, span, total_of(run.gpus)});
}

Time stated_guarantee(const Books& books, const Run& run) {
    Time guarantee = run.guarantee;
    if (run.leader != 0)
        for (const auto& [id, other] : books.runs())
            if (other.leader == run.leader)
                guarantee = std::min(guarantee, other.guarantee);
    return guarantee;
}

} // namespace gpuresv
