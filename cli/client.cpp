#include "cli/client.h"

#include "common/api/protocol.h"
#include "common/config/config.h"
#include "common/slurm/library.h"

#include <curl/curl.h>
#include <fmt/core.h>

namespace gpuresv {
namespace {

constexpr long connect_seconds = 3;
constexpr long silent_seconds = 20;

std::string escaped(const std::string& text) {
    const std::unique_ptr<char, void (*)(void*)> result(
        curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free);
    return text_of(result.get());
}

Names daemon_urls() {
    if (auto url = text_of(std::getenv("GPURESV_URL")); !url.empty())
        return {url.erase(url.find_last_not_of('/') + 1)};
    slurm::initialise();
    Names urls;
    for (const auto& host : slurm::controllers())
        urls.push_back(
            fmt::format("http://{}:{}", host.find(':') == std::string::npos ? host : '[' + host + ']', default_port));
    return urls;
}

struct Answer {
    CURLcode result = CURLE_OK;
    long status = 0;
    std::string body;
    std::string timezone;
};

Answer exchange(const std::string& url, const std::string& method, const std::string& target, const std::string& body) {
    const std::unique_ptr<CURL, void (*)(CURL*)> handle(curl_easy_init(), curl_easy_cleanup);
    const auto authorization =
        fmt::format("Authorization: {}{}", munge_scheme, make_credential(request_digest(method, target, body)));
    const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(
        curl_slist_append(curl_slist_append(nullptr, authorization.c_str()), "Content-Type: application/json"),
        curl_slist_free_all);
    const curl_write_callback collect = [](char* data, std::size_t /*one*/, std::size_t size, void* text) {
        static_cast<std::string*>(text)->append(data, size);
        return size;
    };

    Answer answer;
    auto* curl = handle.get();
    curl_easy_setopt(curl, CURLOPT_URL, (url + target).c_str());
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
    // Login nodes often have a proxy for the internet, which cannot reach the controller.
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method.c_str());
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, connect_seconds);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, silent_seconds);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &answer.body);
    if (method != "GET") {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.data());
    }
    answer.result = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &answer.status);
    if (curl_header* header = nullptr;
        curl_easy_header(curl, timezone_header, 0, CURLH_HEADER, -1, &header) == CURLHE_OK)
        answer.timezone = header->value;
    return answer;
}

Refusal refusal_in(const Answer& answer, const std::string& url) {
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
        parts.push_back(escaped(part));
    const auto target = std::string(api_root) + join(parts, "/") + query;
    std::string failure = "slurm.conf names no controller";
    for (const auto& url : daemon_urls()) {
        auto answer = exchange(url, method, target, body);
        if (answer.result == CURLE_OK && answer.status != 200)
            throw refusal_in(answer, url);
        if (answer.result == CURLE_OK) {
            zone_ = Zone(answer.timezone);
            return std::move(answer.body);
        }
        failure = fmt::format("{}: {}", url, curl_easy_strerror(answer.result));
        // A request that may have arrived is not sent again.
        if (answer.result != CURLE_COULDNT_CONNECT && answer.result != CURLE_COULDNT_RESOLVE_HOST && method != "GET")
            throw unavailable(fmt::format("gpuresv gave no answer ({}). The change may have been made: look with "
                                          "'gpuresv list' before you try again.",
                                          failure));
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
        query += (query.empty() ? '?' : '&') + key + '=' +
                 escaped(arguments[key].is_text() ? arguments[key].text() : arguments[key].dump());
    return Json::parse(transfer(method, path, query, ""));
}

} // namespace gpuresv
