#include "gpuresvd/api/router.h"

#include "common/api/protocol.h"

namespace gpuresv {
namespace {

constexpr std::size_t largest_body = 16 << 10;
constexpr std::size_t largest_backup = std::size_t{2} << 30;
constexpr int most_requests_a_second = 200;

struct Route {
    std::string_view method;
    // "*" stands for the subject.
    Names path;
    Names arguments;
    Json (*call)(const Call&);
};

const std::vector<Route>& routes() {
    static const std::vector<Route> all{
        {"POST",
         {"reservations"},
         {"class", "gpus", "nodes", "gpus_per_node", "cpus", "mem", "constraint", "start", "duration", "end", "name",
          "workspace", "team", "per_user", "keep", "repeat", "until", "skip", "dry_run"},
         create_booking},
        {"GET", {"reservations"}, {"all", "user", "workspace"}, list_reservations},
        {"GET", {"reservations", "*"}, {}, show_reservation},
        {"POST", {"reservations", "*", "cancel"}, {"series", "dry_run"}, cancel_reservation},
        {"POST", {"reservations", "*", "extend"}, {"by", "dry_run"}, extend_reservation},
        {"POST", {"reservations", "*", "adopt"}, {"stops", "dry_run"}, adopt_reservation},
        {"POST", {"reservations", "*", "waive"}, {"member_only"}, waive_penalty},
        {"GET",
         {"availability"},
         {"class", "gpus", "nodes", "gpus_per_node", "cpus", "mem", "constraint", "start", "duration", "days"},
         show_availability},
        {"GET", {"jobs", "*"}, {}, explain_job},
        {"POST", {"jobs", "*", "extend"}, {"by", "dry_run"}, extend_guarantee},
        {"GET", {"events"}, {"job", "after", "limit"}, list_events},
        {"GET", {"balance"}, {"workspace", "user", "at", "entries"}, show_balance},
        {"GET", {"usage"}, {"workspace", "user", "start", "end", "by"}, show_usage},
        {"GET", {"status"}, {}, show_status},
        {"GET", {"maintenance"}, {}, list_maintenance},
        {"POST", {"maintenance"}, {"start", "duration", "nodes", "name", "dry_run"}, add_maintenance},
    };
    return all;
}

bool leads_to(const Request& request, const Route& route) {
    return request.method == route.method &&
           std::equal(route.path.begin(), route.path.end(), request.path.begin(), request.path.end(),
                      [](const auto& pattern, const auto& part) { return pattern == "*" || pattern == part; });
}

bool is_for_ledger(const Request& request) { return request.path == Names{"ledger"}; }

} // namespace

HttpServer::Handlers Router::handlers() {
    return {[this](const Request& request) { return admit(request); },
            [this](const Request& request) { return answer(request); }};
}

std::size_t Router::admit(const Request& request) {
    if (service_.people.find(request.user)->administrator)
        return is_for_ledger(request) ? largest_backup : largest_body;
    if (is_for_ledger(request))
        throw forbidden("Only root and Slurm's operators may back up or restore the ledger.");
    const std::lock_guard lock(mutex_);
    if (const Time now = current_time(); std::exchange(counted_second_, now) != now)
        requests_.clear();
    if (++requests_[request.user] > most_requests_a_second)
        throw Refusal(Refusal::Kind::too_fast, "too_fast",
                      "One user may make at most " + counted(most_requests_a_second, "request") + " a second.", true,
                      counted_second_ + 1s);
    return largest_body;
}

Response Router::answer_for_ledger(const Request& request) {
    if (request.method == "GET")
        return {.body = service_.backup(), .content_type = "application/vnd.sqlite3"};
    if (request.method != "PUT")
        throw not_found("The ledger takes GET and PUT.");
    service_.restore(request.body);
    alarm_.ring_and_wait();
    return {.body = Json::object({{"restored", true}}).dump()};
}

Response Router::answer(const Request& request) {
    if (is_for_ledger(request))
        return answer_for_ledger(request);
    const auto route = std::find_if(routes().begin(), routes().end(),
                                    [&](const Route& candidate) { return leads_to(request, candidate); });
    if (route == routes().end())
        throw not_found("There is no call " + quote(request.method + ' ' + join(request.path, "/")) + '.');
    const auto person = service_.people.find(request.user);
    const Call call{service_,
                    alarm_,
                    *person,
                    contains(route->path, "*") ? request.path[1] : "",
                    {request.body.empty() ? request.query : Json::parse(request.body), route->arguments}};
    return {.body = route->call(call).dump(), .headers = {{timezone_header, service_.config()->timezone}}};
}

} // namespace gpuresv
