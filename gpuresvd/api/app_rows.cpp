#include "gpuresvd/api/app_rows.h"

#include "common/api/protocol.h"
#include "common/base/codec.h"
#include "gpuresvd/service/record_json.h"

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
    const auto kind = reservation.is_booking()                         ? "booking"
                      : reservation.kind() == Reservation::Kind::lease ? "on_demand"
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
         {"notes", text_or_null(reservation.holder().notes)},
         {"created_at", time_json(reservation.created)},
         {"updated_at", time_json(std::max({updated, reservation.created, reservation.closed.value_or(updated)}))},
         {"cancelled_at", time_json(reservation.closed)},
         {"cancel_reason", text_or_null(no_show ? "no-show" : reservation.cancel_reason)},
         {"continued_from_id", {}},
         // The protocol has no place for these.
         {"name", text_or_null(reservation.booking().name)},
         {"team", payer.team},
         {"per_user", reservation.booking().per_user > 0 ? Json(reservation.booking().per_user) : Json()},
         {"keep", reservation.booking().keep},
         {"node_count", reservation.shape.nodes}});
}

constexpr std::int64_t usual_page = 200;
constexpr std::int64_t longest_page = 1000;

Json class_json(const Transaction& transaction, const std::string& name) {
    const auto settings = transaction.config.gpu_class(name);
    return Json::object({{"id", number_of(name)},
                         {"name", name},
                         {"label_value", name},
                         {"total_gpus", count_of(transaction.cluster().all_gpus(), name)},
                         {"effective_gpus_today", count_of(transaction.gpus_in_service(), name)},
                         {"su_rate_per_hour", static_cast<double>(settings.rate) / milli_one},
                         {"max_gpus_per_reservation", encode(settings.max_gpus)},
                         {"is_active", true}});
}

struct Filter {
    Names conditions{"true"};
    Database::Values values;

    void add(const std::string& condition, const Database::Values& more = {}) {
        conditions.push_back('(' + condition + ')');
        values.insert(values.end(), more.begin(), more.end());
    }
};

void filter_by_status(Filter& filter, const app::Fields& given) {
    const auto status =
        given.has("status") ? given.choice("status", {"active", "cancelled", "all", "recent"}) : "active";
    // A reservation has a time of closing only once it is cancelled or released.
    const std::string active = "body ->> 'closed' IS NULL";
    const Time now = current_time();
    if (status == "active" && given.flag("include_consumed_cancellations"))
        filter.add(active + " OR body ->> 'closed' > start OR " + stored_number("penalty") + " != 0");
    else if (status == "active")
        filter.add(active);
    else if (status == "cancelled")
        filter.add("NOT " + active);
    else if (status == "recent")
        filter.add("end > ? AND (start <= ? OR " + active + ')', {to_unix(now - 24h), to_unix(now)});
    if (!given.flag("include_best_effort"))
        filter.add(stored_number("kind") + " != ?", {static_cast<std::int64_t>(Reservation::Kind::best_effort)});
}

void filter_by_time(Filter& filter, const app::Fields& given, const Zone& zone) {
    if (given.has("date_start"))
        filter.add("end > ?", {to_unix(zone.at(given.day("date_start")))});
    if (given.has("date_end"))
        filter.add("start < ?", {to_unix(zone.at(given.day("date_end") + 1))});
    if (given.has("created_after"))
        filter.add("body ->> 'created' >= ?", {to_unix(given.time("created_after"))});
    if (given.has("created_before"))
        filter.add("body ->> 'created' <= ?", {to_unix(given.time("created_before"))});
}

void filter_by_holder(Filter& filter, const app::Fields& given, const Call& call, const Config& config) {
    const std::string of_class = "body ->> '$.gpus[0].class' = ?";
    if (given.has("gpu_class_id")) {
        const auto classes = call.read([](Transaction& transaction) { return transaction.cluster().classes(); });
        filter.add(of_class, {name_numbered(given.number("gpu_class_id"), classes).value_or("")});
    }
    if (given.has("gpu_class_name"))
        filter.add(of_class, {given.text("gpu_class_name")});
    if (given.has("user_id"))
        filter.add("uid = ?", {given.number("user_id")});
    if (given.has("username"))
        filter.add("body ->> '$.payer.user' = ?", {given.text("username")});
    if (given.has("group_id"))
        filter.add("workspace = ?", {name_numbered(given.number("group_id"), config.workspace_names()).value_or("")});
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

Json rows_where(const Call& call, const std::string& condition, const Database::Values& values) {
    const auto config = call.service.config();
    auto rows = Json::array();
    const auto add = [&](const Database::Row& row) {
        rows.push(row_json(decode<Reservation>(Json::parse(row.text(0))), row.time(1), config->zone));
    };
    call.ledger.with([&](Database& ledger) {
        // The protocol has nothing that never ends, so a workspace's guaranteed_gpus are left out.
        ledger.run("SELECT body, updated FROM reservations WHERE NOT " + stored_number("standing") + " AND " +
                       condition,
                   values, add);
    });
    return rows;
}

Json list_classes(const Call& call) {
    return call.read([](Transaction& transaction) {
        return array_of(transaction.cluster().classes(),
                        [&](const auto& name) { return class_json(transaction, name); });
    });
}

Json show_class(const Call& call) {
    return call.read([&](Transaction& transaction) {
        const auto name =
            name_numbered(parse_number<std::int64_t>(call.subject).value_or(0), transaction.cluster().classes());
        if (!name)
            throw not_found("There is no GPU class " + quote(call.subject) + '.');
        return class_json(transaction, *name);
    });
}

Json list_rows(const Call& call) {
    const app::Fields given(call.request.query);
    const auto config = call.service.config();
    Filter filter;
    filter_by_status(filter, given);
    filter_by_time(filter, given, config->zone);
    filter_by_holder(filter, given, call, *config);
    filter.values.emplace_back(given.has("limit") ? given.number("limit", 1, longest_page) : usual_page);
    filter.values.emplace_back(given.has("offset") ? given.number("offset") : 0);
    return rows_where(call, join(filter.conditions, " AND ") + " ORDER BY start, id LIMIT ? OFFSET ?", filter.values);
}

} // namespace gpuresv
