// What a controller reads in the reservation-app protocol.
#include "common/base/codec.h"
#include "gpuresvd/api/app_rows.h"
#include "gpuresvd/api/calls.h"

namespace gpuresv {
namespace {

constexpr std::int64_t usual_page = 200;
constexpr std::int64_t longest_page = 1000;

Json class_json(const Desk& desk, const std::string& name) {
    const auto settings = desk.config.gpu_class(name);
    return Json::object({{"id", number_of(name)},
                         {"name", name},
                         {"label_value", name},
                         {"total_gpus", count_of(desk.cluster().all_gpus(), name)},
                         {"effective_gpus_today", count_of(desk.cluster().gpus_in_service(), name)},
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

void filter_by_status(Filter& filter, const AppFields& given) {
    const auto status =
        given.has("status") ? given.choice("status", {"active", "cancelled", "all", "recent"}) : "active";
    const std::string active = "body ->> 'closed' IS NULL";
    const Time now = current_time();
    if (status == "active" && given.flag("include_consumed_cancellations"))
        filter.add(active + " OR body ->> 'closed' > start OR body ->> 'penalty'");
    else if (status == "active")
        filter.add(active);
    else if (status == "cancelled")
        filter.add("NOT " + active);
    else if (status == "recent")
        filter.add("end > ? AND (start <= ? OR " + active + ')', {to_unix(now - 24h), to_unix(now)});
    if (!given.flag("include_best_effort"))
        filter.add("body ->> 'kind' IS NOT ?", {static_cast<std::int64_t>(Reservation::Kind::best_effort)});
}

void filter_by_time(Filter& filter, const AppFields& given, const Zone& zone) {
    if (given.has("date_start"))
        filter.add("end > ?", {to_unix(zone.at(given.day("date_start")))});
    if (given.has("date_end"))
        filter.add("start < ?", {to_unix(zone.at(given.day("date_end") + 1))});
    if (given.has("created_after"))
        filter.add("body ->> 'created' >= ?", {to_unix(given.time("created_after"))});
    if (given.has("created_before"))
        filter.add("body ->> 'created' <= ?", {to_unix(given.time("created_before"))});
}

void filter_by_holder(Filter& filter, const AppFields& given, const Call& call, const Config& config) {
    const std::string of_class = "body ->> '$.gpus[0].class' = ?";
    if (given.has("gpu_class_id")) {
        Names classes;
        call.look([&](Desk& desk) { classes = desk.cluster().classes(); });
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

Json list_classes(const Call& call) {
    return call.read([](Desk& desk) {
        auto list = Json::array();
        for (const auto& name : desk.cluster().classes())
            list.push(class_json(desk, name));
        return list;
    });
}

Json show_class(const Call& call) {
    return call.read([&](Desk& desk) {
        const auto name = name_numbered(parse_number<std::int64_t>(call.subject).value_or(0), desk.cluster().classes());
        if (!name)
            throw not_found("There is no GPU class " + quote(call.subject) + '.');
        return class_json(desk, *name);
    });
}

Json list_rows(const Call& call) {
    const AppFields given(call.request.query);
    const auto config = call.service.config();
    Filter filter;
    filter_by_status(filter, given);
    filter_by_time(filter, given, config->zone);
    filter_by_holder(filter, given, call, *config);
    filter.values.emplace_back(given.has("limit") ? given.number("limit", 1, longest_page) : usual_page);
    filter.values.emplace_back(given.has("offset") ? given.number("offset") : 0);
    auto list = Json::array();
    for (const auto& row :
         rows_where(call, join(filter.conditions, " AND ") + " ORDER BY start, id LIMIT ? OFFSET ?", filter.values))
        list.push(row);
    return list;
}

} // namespace gpuresv
