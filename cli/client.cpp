#include "cli/client.h"

#include "common/api/http_client.h"
#include "common/api/protocol.h"
#include "common/slurm/reading.h"

#include <fmt/core.h>

namespace gpuresv {
namespace {

constexpr Duration longest_silence = 20s;

Names daemon_urls() {
    if (auto url = text_of(std::getenv("GPURESV_URL")); !url.empty())
        return {url.erase(url.find_last_not_of('/') + 1)};
    slurm::initialise();
    const int port = free_port_from(default_port, slurm::read_ports());
    Names urls;
    for (const auto& host : slurm::controllers())
        urls.push_back(
            fmt::format("http://{}:{}", host.find(':') == std::string::npos ? host : '[' + host + ']', port));
    return urls;
}

Refusal refusal_in(const HttpClient::Answer& answer, const std::string& url) {
    try {
        return refusal_from(answer.status, Json::parse(answer.body));
    } catch (const Refusal&) {
        return unavailable(
            fmt::format("What answers at {} is not gpuresv: it gave HTTP status {}.", url, answer.status));
    }
}

} // namespace

std::string Client::transfer(const std::string& method, const Names& path, const std::string& query,
                             const std::string& body) {
    Names parts;
    for (const auto& part : path)
        parts.push_back(url_escaped(part));
    const auto target = std::string(api_root) + join(parts, "/") + query;
    std::string failure = "slurm.conf names no controller";
    for (const auto& url : daemon_urls()) {
        HttpClient http({.silence = longest_silence});
        auto answer = http.exchange(
            method, url + target,
            fmt::format("Authorization: {}{}", munge_scheme, make_credential(request_digest(method, target, body))),
            body);
        if (answer.failure.empty() && answer.status != 200)
            throw refusal_in(answer, url);
        if (answer.failure.empty()) {
            zone_ = Zone(http.header(timezone_header));
            mode_ = http.header(mode_header);
            return std::move(answer.body);
        }
        failure = fmt::format("{}: {}", url, answer.failure);
        // Only the caller knows whether a request that may have arrived can be sent again.
        if (answer.may_have_arrived && method != "GET")
            throw LostAnswer(
                unavailable(fmt::format("gpuresv gave no answer ({}). The change may have been made: look with "
                                        "'gpuresv list' before you try again.",
                                        failure)));
    }
    throw unavailable(fmt::format(
        "gpuresv does not answer ({}). Jobs and bookings are safe: waiting jobs go on by themselves when it is back.",
        failure));
}

Json Client::call(const std::string& method, const Names& path, const Json& arguments) {
    if (method != "GET")
        return Json::parse(transfer(method, path, "", arguments.dump()));
    std::string query;
    for (const auto& key : arguments.keys())
        query += (query.empty() ? '?' : '&') + key + '=' + url_escaped(argument_text(arguments[key]));
    return Json::parse(transfer(method, path, query, ""));
}

} // namespace gpuresv
