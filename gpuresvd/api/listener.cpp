#include "gpuresvd/api/listener.h"

#include "common/api/protocol.h"
#include "common/base/sockets.h"

#include <fmt/core.h>

namespace gpuresv {
namespace {

constexpr int most_requests_a_second = 200;

bool is_subject(const std::string& part) { return part.starts_with('{'); }

// The page's files have no rate limit. They cost no more than a refusal, and many users may share a proxy's address.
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
    // Otherwise a dry_run in the query would be ignored.
    if (!request.body.empty() && !request.query.keys().empty())
        throw malformed("Arguments go in the query or the body, not both.");
    return {request.arguments(), *route.arguments};
}

constexpr std::size_t shortest_proxy_secret = 32;

std::string required_file(const std::string& path) {
    auto text = read_file(path);
    if (!text)
        throw std::runtime_error(fmt::format("[web] names the file {}, which is not there.", quote(path)));
    return std::move(*text);
}

std::string proxy_secret(const WebSettings& web) {
    if (web.proxy_secret_file.empty())
        return "";
    std::string secret(trim(required_file(web.proxy_secret_file)));
    if (secret.size() < shortest_proxy_secret || secret != printable(secret))
        throw std::runtime_error(
            fmt::format("{} must hold one line of {} characters or more, as from 'openssl rand -hex 32'.",
                        web.proxy_secret_file, shortest_proxy_secret));
    return secret;
}

} // namespace

HttpListener::HttpListener(Service& service)
    : service_(service), ledger_(service.folder().ledger()), credentials_(service.people, ledger_),
      plain_(listening_socket(SOCK_STREAM, service.config()->port), handler()) {
    reconfigure(*service.config());
}

void HttpListener::count_request(const Person& sender) {
    const std::lock_guard lock(mutex_);
    if (const Time now = current_time(); std::exchange(counted_second_, now) != now)
        requests_.clear();
    if (++requests_[sender.name] > most_requests_a_second)
        throw Refusal(Refusal::Kind::too_fast, "too_fast",
                      "One sender may make at most " + counted(most_requests_a_second, "request") + " a second.", true,
                      counted_second_ + 1s);
}

HttpServer::Handler HttpListener::handler() {
    return [this](const Request& request) -> AcceptedRequest {
        const auto& route = route_of(request);
        const auto caller = credentials_.identify(request, route.audience);
        if (!caller.person->administrator && !is_page_file(route))
            count_request(*caller.person);
        return {route.largest_body, [this, &route, caller](const Request& all) { return answer(all, route, caller); }};
    };
}

Response HttpListener::answer(const Request& request, const Route& route, const Caller& caller) {
    if (caller.proof == Caller::Proof::munge &&
        caller.digest != request_digest(request.method, request.target, request.body))
        throw unauthenticated("The MUNGE credential was made for another request.");
    if (const auto config = service_.config(); config->app && route.needs_own_ledger)
        throw kept_by_app(*config);
    // The change would go into the trial ledger, which is thrown away, while controllers read the real one.
    if (route.audience == Audience::writing_key && route.needs_own_ledger && service_.mode() == Mode::observe)
        throw unavailable("This gpuresv only observes, so its ledger takes no change from a controller for now.");
    const Call call{service_,
                    ledger_,
                    credentials_,
                    request,
                    caller.proof,
                    *caller.person,
                    subject_of(request, route),
                    arguments_of(request, route)};
    if (const auto* whole = std::get_if<Route::ResponseCall>(&route.call))
        return (*whole)(call);
    return {.body = std::get<Route::JsonCall>(route.call)(call).dump(),
            .headers = {{timezone_header, service_.config()->timezone}, {mode_header, name_of(service_.mode())}}};
}

void HttpListener::serve_tls(const WebSettings& web) {
    if (web.certificate.empty()) {
        tls_.reset();
        tls_socket_ = Descriptor();
        return;
    }
    const TlsIdentity identity{required_file(web.certificate), required_file(web.private_key)};
    const bool same_port = tls_ && tls_port_ == web.tls_port;
    if (same_port && tls_->tls == identity)
        return;
    auto socket = same_port ? Descriptor() : listening_socket(SOCK_STREAM, web.tls_port);
    // The new server starts before the old one stops, so a bad certificate leaves the old one serving.
    tls_ = std::make_unique<HttpServer>(same_port ? tls_socket_ : socket, handler(), identity);
    tls_port_ = web.tls_port;
    if (!same_port)
        tls_socket_ = std::move(socket);
}

void HttpListener::reconfigure(const Config& config) {
    const auto secret = proxy_secret(config.web);
    serve_tls(config.web);
    credentials_.trust_proxy(secret, config.web.proxy_user_header);
}

} // namespace gpuresv
