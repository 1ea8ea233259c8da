#include "gpuresvd/api/router.h"

#include "common/api/protocol.h"
#include "common/rules/rules.h"

namespace gpuresv {
namespace {

constexpr int most_requests_a_second = 200;

bool is_subject(const std::string& part) { return part.starts_with('{'); }

// These cost no more than a refusal would, and behind a proxy a whole class asks for them from one address.
bool is_page_file(const Route& route) { return route.call == decltype(route.call)(send_page_file); }

const Route& route_of(const Request& request) {
    const auto method = request.method == "HEAD" ? "GET" : request.method;
    const auto matches = [](const auto& pattern, const auto& part) { return is_subject(pattern) || pattern == part; };
    for (const auto& route : routes())
        if (const auto path = split(route.path, '/');
            route.method == method &&
            std::equal(path.begin(), path.end(), request.path.begin(), request.path.end(), matches))
            return route;
    throw not_found("There is no call " + quote(request.method + " /" + join(request.path, "/")) + '.');
}

std::string subject_of(const Request& request, const Route& route) {
    const auto path = split(route.path, '/');
    const auto subject = std::find_if(path.begin(), path.end(), is_subject);
    return subject == path.end() ? "" : request.path.at(static_cast<std::size_t>(subject - path.begin()));
}

Arguments arguments_of(const Request& request, const Route& route) {
    if (!route.arguments)
        return {Json::object(), {}};
    // Or a dry_run in the query would be passed over.
    if (!request.body.empty() && !request.query.keys().empty())
        throw malformed("Arguments go in the query or the body, not both.");
    return {request.arguments(), *route.arguments};
}

} // namespace

void Router::count_request(const Person& sender) {
    const std::lock_guard lock(mutex_);
    if (const Time now = current_time(); std::exchange(counted_second_, now) != now)
        requests_.clear();
    if (++requests_[sender.name] > most_requests_a_second)
        throw Refusal(Refusal::Kind::too_fast, "too_fast",
                      "One sender may make at most " + counted(most_requests_a_second, "request") + " a second.", true,
                      counted_second_ + 1s);
}

Admission Router::admit(const Request& request) {
    const auto& route = route_of(request);
    const auto caller = credentials_.identify(request, route.audience);
    if (!caller.person->administrator && !is_page_file(route))
        count_request(*caller.person);
    return {route.largest_body, [this, &route, caller](const Request& whole) { return answer(whole, route, caller); }};
}

Response Router::answer(const Request& request, const Route& route, const Caller& caller) {
    if (caller.proof == Caller::Proof::munge &&
        caller.digest != request_digest(request.method, request.target, request.body))
        throw unauthenticated("The MUNGE credential was made for another request.");
    if (const auto config = service_.config(); config->app && route.needs_own_ledger)
        throw kept_by_app(*config);
    // It would go into the trial ledger, which is thrown away, while controllers read the real one.
    if (route.audience == Audience::writing_key && route.needs_own_ledger && service_.mode() == Mode::observe)
        throw unavailable("This gpuresv only observes, so its ledger takes no change from a controller for now.");
    const Call call{service_,
                    alarm_,
                    ledger_,
                    credentials_,
                    request,
                    caller.proof,
                    *caller.person,
                    subject_of(request, route),
                    arguments_of(request, route)};
    if (const auto* whole = std::get_if<Route::Whole>(&route.call))
        return (*whole)(call);
    return {.body = std::get<Route::Plain>(route.call)(call).dump(),
            .headers = {{timezone_header, service_.config()->timezone}, {mode_header, name_of(service_.mode())}}};
}

} // namespace gpuresv
