#include "gpuresvd/api/app_rows.h"

#include "common/api/secrets.h"
#include "common/base/codec.h"
#include "gpuresvd/api/views.h"

namespace gpuresv {
namespace {

std::string local_text(const Zone& zone, Time time) {
    auto text = utc_text(Zone().at(zone.local(time)));
    text.pop_back();
    return text;
}

Json row_json(const Reservation& reservation, Time updated, const Zone& zone) {
    const auto& payer = reservation.payer;
    const auto& gpu_class = reservation.gpu_class();
    const bool no_show = reservation.state == Reservation::State::no_show;
    const bool pool_forgiven = reservation.waived == Reservation::Waived::member_and_pool;
    const auto kind = reservation.is_booking()                       ? "booking"
                      : reservation.kind == Reservation::Kind::lease ? "on_demand"
                                                                     : "best_effort";
    return Json::object(
        {{"id", format_as(reservation.id)},
         {"kind", kind},
         {"status", reservation.closed ? "cancelled" : "active"},
         {"user_id", format_as(payer.user)},
         {"user", Json::object({{"id", format_as(payer.user)}, {"username", payer.user_name}})},
         {"group_id", number_of(payer.workspace)},
         {"group", Json::object({{"id", number_of(payer.workspace)}, {"name", payer.workspace}})},
         {"gpu_class_id", number_of(gpu_class)},
         {"gpu_class", Json::object({{"id", number_of(gpu_class)}, {"name", gpu_class}, {"label_value", gpu_class}})},
         {"gpu_count", reservation.gpu_total()},
         {"start_utc", utc_text(reservation.span.start)},
         {"end_utc", utc_text(reservation.span.end)},
         {"start_dt", local_text(zone, reservation.span.start)},
         {"end_dt", local_text(zone, reservation.span.end)},
         {"date", cut(local_text(zone, reservation.span.start), 'T').first},
         {"su_cost_user", su_json(payer.team ? Su::zero : reservation.total_cost())},
         {"su_cost_group", su_json(reservation.cost + (pool_forgiven ? Su::zero : reservation.penalty))},
         {"su_cost_original", su_json(price(reservation.pricing, reservation.span, zone))},
         {"notes", text_or_null(reservation.notes)},
         {"created_at", time_json(reservation.created)},
         {"updated_at", time_json(std::max({updated, reservation.created, reservation.closed.value_or(updated)}))},
         {"cancelled_at", time_json(reservation.closed)},
         {"cancel_reason", text_or_null(no_show ? "no-show" : reservation.cancel_reason)},
         {"continued_from_id", {}},
         // The protocol has no place for these.
         {"name", text_or_null(reservation.name)},
         {"team", payer.team},
         {"per_user", reservation.per_user > 0 ? Json(reservation.per_user) : Json()},
         {"keep", reservation.keep},
         {"node_count", reservation.shape.nodes}});
}

} // namespace

std::int64_t number_of(const std::string& name) {
    constexpr std::int64_t largest = INT32_MAX;
    return std::stoll(sha256(name).substr(0, 12), nullptr, 16) % largest + 1;
}

std::optional<std::string> name_numbered(std::int64_t number, const Names& names) {
    for (const auto& name : names)
        if (number_of(name) == number)
            return name;
    return std::nullopt;
}

std::vector<Json> rows_where(const Call& call, const std::string& condition, const Database::Values& values) {
    const auto config = call.service.config();
    std::vector<Json> rows;
    const auto add = [&](const Database::Row& row) {
        rows.push_back(row_json(decode<Reservation>(Json::parse(row.text(0))), row.time(1), config->zone));
    };
    call.ledger.with([&](Database& ledger) {
        // The protocol has nothing that never ends, so a workspace's guaranteed_gpus are left out.
        ledger.run("SELECT body, updated FROM reservations WHERE body ->> 'standing' IS NULL AND " + condition, values,
                   add);
    });
    return rows;
}

} // namespace gpuresv
