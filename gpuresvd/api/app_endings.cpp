// How a controller gives GPUs back, reports overstays and asks whom to stop, in the reservation-app protocol.
#include "common/ledger/changes.h"
#include "gpuresvd/api/app_rows.h"
#include "gpuresvd/service/record_json.h"
#include "gpuresvd/service/remote_leases.h"

#include <fmt/core.h>

namespace gpuresv {
namespace {

constexpr std::size_t longest_end_reason = 32;

Reservation subject_of(const Call& call, Transaction& transaction) {
    const auto found =
        transaction.history.reservation(ReservationId{parse_number<std::int64_t>(call.subject).value_or(0)});
    if (!found || found->is_quota())
        throw not_found("There is no reservation " + quote(call.subject) + '.');
    return *found;
}

Reservation cancel_booking(Transaction& transaction, const Reservation& booking, Reservation::State state,
                           const std::string& reason, const std::string& actor) {
    if (booking.span.start > transaction.now)
        throw forbidden(fmt::format("The {} has not started, so a controller cannot cancel it.", booking.title()));
    auto schedule = transaction.schedule();
    if (schedule.has_runs(booking))
        throw denied_for_now("in_use", fmt::format("Jobs of the ledger's own cluster use {}.", booking.title()));
    auto ended = end_booking(schedule, booking, state, actor, reason != "superseded");
    schedule.tell(ended, state == Reservation::State::no_show ? Code::NoShow : Code::ReservationCancelled,
                  fmt::format("Your {} was released by the cluster's controller ({}). It cost {}.",
                              ended.summary(transaction.zone()), reason, su_text(ended.total_cost())));
    return ended;
}

Json overstay_json(Database& ledger, const std::string& report) {
    Json found;
    ledger.run("SELECT rowid, reservation, gpus, start, end, end_reason FROM uses WHERE report = ?", {report},
               [&](const Database::Row& row) {
                   found = Json::object({{"id", row.integer(0)},
                                         {"reservation_id", row.integer(1)},
                                         {"pod_uid", report},
                                         {"gpu_count", row.integer(2)},
                                         {"start_utc", utc_text(row.time(3))},
                                         {"end_utc", utc_text(row.time(4))},
                                         {"duration_seconds", row.integer(4) - row.integer(3)},
                                         {"end_reason", text_or_null(row.text(5))}});
               });
    return found;
}

// Those who were promised least go first. Without a reservation, a candidate counts as a booking's.
int protection_of(Database& ledger, const app::Fields& candidate) {
    const auto found = candidate.has("reservation_id")
                           ? History(ledger).reservation(ReservationId{candidate.number("reservation_id")})
                           : std::nullopt;
    return !found || found->is_booking() ? 2 : found->kind() == Reservation::Kind::lease ? 1 : 0;
}

} // namespace

Json cancel_for_controller(const Call& call) {
    const auto reason = app::Fields(call.request.arguments())
                            .choice("reason", {"no-show", "controller-revoked", "pod-terminated", "superseded"});
    const auto id = call.change([&](Transaction& transaction) {
        auto reservation = subject_of(call, transaction);
        if (!reservation.is_booking() && !reservation.is_remote())
            throw forbidden(fmt::format("The {} belongs to a job of the ledger's own cluster.", reservation.title()));
        if (reservation.closed)
            return format_as(reservation.id);
        const auto state = reason == "no-show" && reservation.is_booking() ? Reservation::State::no_show
                                                                           : Reservation::State::cancelled;
        if (const auto* live = transaction.ledger.find(reservation.id))
            reservation = live->is_remote()
                              ? end_remote_lease(transaction, transaction.ledger, *live, state, call.person.name)
                              : cancel_booking(transaction, *live, state, reason, call.person.name);
        // A reservation that had already run out is only marked as cancelled, and its cost stays.
        reservation.state = state;
        reservation.closed = transaction.now;
        reservation.cancel_reason = reason;
        transaction.ledger.close(reservation);
        return format_as(reservation.id);
    });
    return rows_where(call, "id = ?", {id.integer()}).items().at(0);
}

Json record_overstay(const Call& call) {
    const app::Fields given(call.request.arguments());
    Use use{.kind = Use::Kind::overstay,
            .span = {given.time("start_utc"), given.time("end_utc")},
            .gpus = given.gpus("gpu_count"),
            .report = given.text("pod_uid"),
            .end_reason = given.optional_text("end_reason", longest_end_reason)};
    if (use.span.empty())
        throw malformed("end_utc must lie after start_utc.");
    // The connection is held throughout, so that a repeat cannot overtake this request.
    return call.ledger.with([&](Database& ledger) {
        call.service.transact([&](Transaction& transaction) {
            const auto parent = subject_of(call, transaction);
            use.payer = parent.payer;
            use.reservation = parent.id;
            if (parent.kind() == Reservation::Kind::best_effort)
                use.kind = Use::Kind::best_effort;
            if (overstay_json(ledger, use.report).is_null())
                transaction.ledger.append(use);
        });
        return overstay_json(ledger, use.report);
    });
}

Json select_victims(const Call& call) {
    const app::Fields given(call.request.arguments());
    const auto needed = given.object("needed_by_class");
    // Equal candidates stay in the controller's order, because it knows how much work each would lose.
    std::multimap<int, app::Fields> in_order;
    call.ledger.with([&](Database& ledger) {
        for (const auto& candidate : given.list("candidates"))
            in_order.emplace(protection_of(ledger, candidate), candidate);
    });
    std::map<std::string, std::int64_t> freed;
    auto victims = Json::array();
    for (const auto& [protection, candidate] : in_order) {
        const auto gpu_class = candidate.text("gpu_class");
        const int gpus = candidate.gpus("gpu_count");
        if (needed.has(gpu_class.c_str()) && freed[gpu_class] < needed.number(gpu_class.c_str())) {
            freed[gpu_class] += gpus;
            victims.push(candidate.text("pod_uid"));
        }
    }
    return Json::object({{"victim_pod_uids", victims}});
}

} // namespace gpuresv
