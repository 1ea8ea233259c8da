#include "common/base/codec.h"
#include "gpuresvd/api/calls.h"

#include <array>

namespace gpuresv {
namespace {

constexpr std::size_t largest_backup = std::size_t{2} << 30;
constexpr std::size_t largest_selection = 1 << 20;

// In the order of Audience.
constexpr std::array audience_names{"anyone",      "user",       "shell_user", "shell_administrator",
                                    "reading_key", "writing_key"};

Json list_routes(const Call& /*call*/) {
    auto list = Json::array();
    for (const auto& route : routes()) {
        list.push(Json::object({{"method", route.method},
                                {"path", route.path},
                                {"audience", audience_names.at(static_cast<std::size_t>(route.audience))},
                                {"arguments", encode(route.arguments)}}));
    }
    return list;
}

Route on_own_ledger(Route route) {
    route.needs_own_ledger = true;
    return route;
}

Route priced_change(Route route) {
    auto arguments = route.arguments.value_or(Names{});
    arguments.insert(arguments.end(), {"dry_run", "max_price", "idempotency_key"});
    route.arguments = arguments;
    return on_own_ledger(std::move(route));
}

} // namespace

const std::vector<Route>& routes() {
    using enum Audience;
    static const std::vector<Route> all{
        priced_change(
            {"POST", "/api/v1/reservations", create_booking,
             Names{"class", "gpus", "nodes", "gpus_per_node", "cpus", "mem", "constraint", "partition", "start",
                   "duration", "end", "name", "workspace", "team", "per_user", "keep", "repeat", "until", "skip"}}),
        {"GET", "/api/v1/reservations", list_reservations, Names{"all", "user", "workspace"}},
        {"GET", "/api/v1/reservations/{id}", show_reservation, Names{}},
        priced_change({"POST", "/api/v1/reservations/{id}/cancel", cancel_reservation, Names{"series", "stops"}}),
        priced_change({"POST", "/api/v1/reservations/{id}/extend", extend_reservation, Names{"by"}}),
        priced_change({"POST", "/api/v1/reservations/{id}/adopt", adopt_reservation, Names{"stops"}}),
        on_own_ledger(
            {"POST", "/api/v1/reservations/{id}/waive", waive_penalty, Names{"member_only", "idempotency_key"}}),
        {"GET", "/api/v1/availability", show_availability,
         Names{"class", "gpus", "nodes", "gpus_per_node", "cpus", "mem", "constraint", "partition", "start", "duration",
               "days"}},
        {"GET", "/api/v1/jobs", list_jobs, Names{"workspace"}},
        {"GET", "/api/v1/queue", list_queue, Names{"user", "limit"}},
        {"GET", "/api/v1/jobs/{job}", explain_job, Names{}},
        priced_change({"POST", "/api/v1/jobs/{job}/extend", extend_guarantee, Names{"by"}}),
        {"GET", "/api/v1/events", list_events, Names{"job", "after", "limit"}},
        on_own_ledger({"GET", "/api/v1/balance", show_balance, Names{"workspace", "user", "at", "entries"}}),
        {"GET", "/api/v1/usage", show_usage, Names{"workspace", "user", "start", "end", "by"}},
        {"GET", "/api/v1/status", show_status, Names{}},
        {"GET", "/api/v1/maintenance", list_maintenance, Names{}},
        {"POST", "/api/v1/maintenance", add_maintenance,
         Names{"start", "duration", "nodes", "name", "dry_run", "idempotency_key"}},

        {"GET", "/api/v1/ledger", back_up_ledger, Names{}, shell_administrator},
        {"PUT", "/api/v1/ledger", restore_ledger, {}, shell_administrator, largest_backup},
        {"GET", "/api/v1/report", show_report, Names{"start", "limit"}, shell_administrator},
        {"POST", "/api/v1/keys", create_key, Names{"name", "scope"}, shell_administrator},
        {"GET", "/api/v1/keys", list_keys, Names{}, shell_administrator},
        {"POST", "/api/v1/keys/{name}/revoke", revoke_key, Names{}, shell_administrator},

        {"POST", "/api/v1/login-links", create_login_link, Names{}, shell_user},
        {"POST", "/api/v1/login", log_in, Names{"link"}, anyone},
        {"POST", "/api/v1/logout", log_out, Names{"everywhere"}},
        {"GET", "/api/v1/me", show_me, Names{}},

        on_own_ledger({"GET", "/api/gpu-classes", list_classes, {}, reading_key}),
        on_own_ledger({"GET", "/api/gpu-classes/{id}", show_class, {}, reading_key}),
        on_own_ledger({"GET", "/api/reservations", list_rows, {}, reading_key}),
        on_own_ledger({"POST", "/api/reservations", admit_for_controller, {}, writing_key}),
        on_own_ledger({"POST", "/api/reservations/{id}/cancel", cancel_for_controller, {}, writing_key}),
        on_own_ledger({"POST", "/api/reservations/{id}/overstay", record_overstay, {}, writing_key}),
        on_own_ledger(
            {"POST", "/api/reservations/ondemand-admission", select_admissions, {}, writing_key, largest_selection}),
        on_own_ledger(
            {"POST", "/api/reservations/preemption-victims", select_victims, {}, writing_key, largest_selection}),
        {"POST", "/api/reservations/push", take_pushed_rows, {}, writing_key, largest_selection},

        {"GET", "/api", list_routes, {}, anyone},
        {"GET", "/health", show_health, {}, anyone},
        {"GET", "/metrics", show_metrics, {}, anyone},
        {"GET", "/", send_page_file, {}, anyone},
        {"GET", "/{file}", send_page_file, {}, anyone},
    };
    return all;
}

} // namespace gpuresv
