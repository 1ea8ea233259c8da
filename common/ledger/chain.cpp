#include "common/ledger/chain.h"

#include "common/ledger/billing.h"
#include "common/policy/workspace_rules.h"

#include <fmt/core.h>

namespace gpuresv {
namespace {

void retire(Schedule& schedule, Run& run, const Link& link, Time time) {
    const auto* reservation = schedule.ledger.find(link.reservation);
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
        schedule.ledger.append(
            Use{link.is_lease() ? Use::Kind::lease : Use::Kind::booking, run.payer, used, total_of(run.gpus)});
    if (!link.is_lease())
        return;
    if (!reservation->billed)
        schedule.ledger.forget(link.reservation);
    else
        end_reservation(schedule.ledger, link.reservation,
                        reached ? Reservation::State::ended : Reservation::State::cancelled,
                        {std::min(time, link.span.end), "refund"}, schedule.zone());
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

SavedLinks links_from(const Schedule& schedule, const Run& run, Time time) {
    SavedLinks links;
    for (const auto& link : run.chain)
        if (link.span.end > time)
            links.emplace_back(Link{link.reservation, link.booking, link.span.from(time)},
                               *schedule.ledger.find(link.reservation));
    return links;
}

void append_again(Schedule& schedule, Run& run, const SavedLinks& links) {
    for (auto [link, rest] : links) {
        if (!link.is_lease()) {
            append_booking(run, rest, link.span);
            continue;
        }
        rest.id = ReservationId::none;
        rest.billed = false;
        rest.span = link.span;
        rest.cost = price_of(rest, rest.span, schedule.zone());
        append_lease(schedule, run, std::move(rest));
    }
}

} // namespace

const Reservation* guaranteed_quota(const LedgerCache& ledger, const std::string& workspace,
                                    const std::string& gpu_class) {
    for (const auto* booking : ledger.team_bookings(workspace))
        if (booking->is_quota() && booking->gpu_class() == gpu_class)
            return booking;
    return nullptr;
}

View lease_view(const Schedule& schedule, const std::string& workspace, const std::string& gpu_class) {
    const View view{.kinds = claims::against_lease, .binds_cores = true};
    const auto* quota = guaranteed_quota(schedule.ledger, workspace, gpu_class);
    return quota ? view.skipping(claims::booking, quota->id) : view;
}

Reservation draft_lease(const World& world, const Run& run, Interval span) {
    Reservation lease{.details = Lease{{run.job}},
                      .payer = run.payer,
                      .gpus = run.gpus,
                      .span = span,
                      .created = world.now,
                      .pricing = pricing_of(run.gpus, world.config)};
    lease.cost = price_of(lease, span, world.zone());
    return lease;
}

void append_lease(Schedule& schedule, Run& run, Reservation lease, const std::string& actor) {
    const auto* quota = guaranteed_quota(schedule.ledger, run.payer.workspace, lease.gpu_class());
    const auto shares_a_node = [&](const Share& share) { return gpus_on(quota->placement, share.node) > 0; };
    // A member's own lease takes guaranteed GPUs only where the calendar has no others for it.
    const bool draws =
        quota && std::any_of(run.placement.begin(), run.placement.end(), shares_a_node) &&
        (lease.payer.team || !schedule.calendar.fits(schedule.slots(run.placement), lease.span, {claims::promised}));
    const auto& added = schedule.ledger.add(std::move(lease));
    run.chain.push_back({added.id, draws ? quota->id : ReservationId::none, added.span});
    run.guarantee = added.span.end;
    if (run.running())
        bill(schedule.ledger, added.id, {schedule.now, "leased", actor});
}

Interval usable_span(const Schedule& schedule, const Run& run, const Reservation& booking, Time from) {
    auto span =
        booking.span.from(from).until(schedule.calendar.next(schedule.slots(run.placement), claims::window, from));
    if (!booking.is_quota())
        return span;
    const auto longest = schedule.cluster().longest_lease(schedule.config.workspace(run.payer.workspace)->max_lease);
    // One that has no time limit is guaranteed piece by piece, because each piece is paid ahead.
    const auto piece = std::min(longest, schedule.config.default_runtime + schedule.lead());
    const bool limited = run.limit_end <= from + longest;
    return span.until(limited ? run.limit_end : from + piece);
}

void link_to(Schedule& schedule, Run& run, const Reservation& booking, Interval span) {
    const Time reached = run.guarantee;
    // Others may have been promised what a preemptable job's lease covers, so that lease cannot become a guarantee.
    const auto later = run.is_preemptable() ? SavedLinks{} : links_from(schedule, run, span.end);
    bill_overstay(schedule, run, span.start);
    if (reached > span.start)
        cut_chain(schedule, run, span.start);

    if (booking.is_quota())
        append_lease(schedule, run, draft_pool_lease(schedule, run, span));
    else
        append_booking(run, booking, span);
    append_again(schedule, run, later);
}

void shrink_to(Schedule& schedule, Run& run, const Placement& kept) {
    // A reservation app's lease cannot be made smaller.
    if (schedule.config.app) {
        run.gpus = gpus_of(run.placement = kept);
        return;
    }
    auto later = links_from(schedule, run, schedule.now);
    advance_chain(schedule, run, schedule.now);
    bill_overstay(schedule, run, schedule.now);
    cut_chain(schedule, run, schedule.now);
    run.placement = kept;
    run.gpus = gpus_of(kept);
    for (auto& [link, reservation] : later) {
        if (!link.is_lease())
            continue;
        reservation.gpus = run.gpus;
        if (!reservation.pricing.empty())
            reservation.pricing = pricing_of(run.gpus, schedule.config);
    }
    append_again(schedule, run, later);
}

bool pool_can_pay(const Schedule& schedule, const Run& run, Interval span) {
    const auto lease = draft_pool_lease(schedule, run, span);
    return !check_rules(schedule, schedule.ledger, schedule.people(run.payer.user), lease, lease.cost);
}

Time lease_fits_until(const Schedule& schedule, const Run& run, Interval span) {
    const auto view = lease_view(schedule, run.payer.workspace, run.gpus.front().gpu_class).skipping(run.id);
    for (const auto& slot : schedule.slots(run))
        span.end = schedule.calendar.fits_until(slot, span, view);
    return span.end;
}

std::optional<Refusal> check_follow_on(const Schedule& schedule, const Run& run, const Person& asker, Time until) {
    const Interval span{std::max(schedule.now, run.guarantee), until};

    if (schedule.config.app)
        return kept_by_app(schedule.config);
    if (!schedule.config.leases)
        return denied("leases_off", "Leases are turned off on this cluster. Book the time instead.");
    const auto lease = draft_lease(schedule, run, span);
    if (auto refusal = check_rules(schedule, schedule.ledger, asker, lease, lease.cost))
        return refusal;
    const Time possible = lease_fits_until(schedule, run, span);
    if (possible == span.end)
        return std::nullopt;
    return denied_for_now(
        "capacity_physical",
        fmt::format("Its GPUs are promised to others from {}.{}", schedule.zone().text(possible),
                    possible > span.start ? " The most is " + duration_text(possible - span.start) + '.' : ""));
}

void advance_chain(Schedule& schedule, Run& run, Time time) {
    while (!run.chain.empty() && run.chain.front().span.end <= time) {
        retire(schedule, run, run.chain.front(), time);
        run.chain.erase(run.chain.begin());
    }
}

void cut_chain(Schedule& schedule, Run& run, Time time) {
    advance_chain(schedule, run, std::min(time, schedule.now));
    while (!run.chain.empty() && run.chain.back().span.end > time) {
        // A link that begins just then was never reached, unless it is the only one that the job has had.
        const bool unreached = run.chain.size() > 1 && run.chain.back().span.start >= time;
        retire(schedule, run, run.chain.back(), unreached ? std::min(schedule.now, time - 1s) : time);
        run.chain.pop_back();
    }
    if (time < run.guarantee)
        run.revoked_guarantee = std::max(run.revoked_guarantee, std::exchange(run.guarantee, time));
}

void bill_overstay(Schedule& schedule, Run& run, Time time) {
    const Interval span{std::max({run.since, run.guarantee, run.overstay_billed}), std::min(time, run.limit_end)};
    if (span.empty() || !run.running() || run.best_effort)
        return;
    run.overstay_billed = span.end;
    Reservation last{.id = run.last, .payer = run.payer, .span = {run.last_start, run.guarantee}};
    last.payer.team = run.last_was_team;
    const Su cost = scaled(price(pricing_of(run.gpus, schedule.config), span, schedule.zone()),
                           schedule.config.overstay_rate, milli_one);
    schedule.ledger.append(entry_for(last, cost, {schedule.now, "overstay"}));
    schedule.ledger.append(Use{Use::Kind::overstay, run.payer, span, total_of(run.gpus)});
}

Time stated_guarantee(const LedgerCache& ledger, const Run& run) {
    Time guarantee = run.safe_until();
    if (run.leader != 0)
        for (const auto& [id, other] : ledger.runs())
            if (other.leader == run.leader)
                guarantee = std::min(guarantee, other.safe_until());
    return guarantee;
}

} // namespace gpuresv
