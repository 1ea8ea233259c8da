#include "gpuresvd/service/remote_leases.h"

#include "common/calendar/moving.h"
#include "common/ledger/billing.h"
#include "common/ledger/book.h"
#include "common/policy/workspace_rules.h"

#include <fmt/core.h>

namespace gpuresv {
namespace {

// The controller chooses the real nodes and only a count is asked for here, so any shape will do. The tightest leaves
// the most room for bookings.
void place_in_any_shape(Schedule& schedule, Reservation& lease) {
    const auto has_class = [&](const Node& node) { return count_of(node.gpus, lease.gpu_class()) > 0; };
    const auto nodes = std::count_if(schedule.cluster().nodes.begin(), schedule.cluster().nodes.end(), has_class);
    for (; lease.shape.nodes <= std::min<std::int64_t>(lease.gpu_total(), nodes); ++lease.shape.nodes) {
        if (auto placement = place_repacking(schedule, placement_request(schedule, lease))) {
            lease.placement = std::move(*placement);
            return;
        }
    }
    // The refusal names no time to retry, because a controller would sleep until then, and leases mostly end early.
    throw denied_for_now("capacity_physical", fmt::format("There is no room for {} for the next {}.",
                                                          gpus_text(lease.gpus), duration_text(lease.span.length())));
}

} // namespace

Reservation admit_remote(Schedule& schedule, const Person& person, const RemoteRequest& ask, const std::string& actor) {
    const Holder controller{.remote_key = ask.key, .notes = ask.notes};
    Reservation wanted{.details = ask.duration ? Reservation::Details(Lease{controller}) : BestEffort{controller},
                       .payer = {ask.workspace, person.uid, person.name},
                       .gpus = {{ask.gpu_class, ask.gpus}},
                       .span = {schedule.now, schedule.now + ask.duration.value_or(0s)},
                       .created = schedule.now};
    wanted.pricing = pricing_of(wanted.gpus, schedule.config);
    wanted.cost = price_of(wanted, wanted.span, schedule.zone());
    if (auto refusal = check_rules(schedule, schedule.ledger, person, wanted, wanted.cost))
        throw std::move(*refusal);
    try {
        wanted.shape = shaped_booking(schedule.cluster(), {.gpu_class = ask.gpu_class, .gpus = ask.gpus}).shape;
    } catch (const Refusal& infeasible) {
        throw denied("capacity_physical", infeasible.what());
    }
    if (!ask.duration)
        return end_reservation(schedule.ledger, schedule.ledger.add(wanted).id, Reservation::State::ended,
                               {schedule.now}, schedule.zone());
    place_in_any_shape(schedule, wanted);
    const auto& lease = schedule.add(std::move(wanted));
    bill(schedule.ledger, lease.id, {schedule.now, "leased", actor});
    return lease;
}

Reservation end_remote_lease(const World& world, LedgerCache& ledger, const Reservation& lease,
                             Reservation::State state, const std::string& actor) {
    ledger.append(Use{Use::Kind::lease, lease.payer, lease.span.until(world.now), lease.gpu_total()});
    return end_reservation(ledger, lease.id, state, {world.now, "refund", actor}, world.zone());
}

Time end_expired_remote_leases(const World& world, LedgerCache& ledger) {
    std::vector<const Reservation*> expired;
    Time next = never;
    for (const auto* reservation : ledger.unlisted()) {
        if (!reservation->is_remote())
            continue;
        if (reservation->span.end <= world.now)
            expired.push_back(reservation);
        else
            next = std::min(next, reservation->span.end);
    }
    for (const auto* lease : expired)
        end_remote_lease(world, ledger, *lease, Reservation::State::ended, by_gpuresv);
    return next;
}

} // namespace gpuresv
