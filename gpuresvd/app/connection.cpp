#include "gpuresvd/app/connection.h"

#include "common/base/files.h"
#include "common/base/refusal.h"

#include <fmt/core.h>

namespace gpuresv::app {
namespace {

constexpr std::size_t page_rows = 1000;
constexpr std::size_t most_rows = 200'000;
constexpr std::size_t longest_answer = 32 << 20;

std::runtime_error bad_status(long status) {
    return std::runtime_error(fmt::format("it gave HTTP status {}{}", status,
                                          status == 401 || status == 403 ? ", so it does not accept the key" : ""));
}

} // namespace

Connection::Connection(const AppSettings& settings)
    : settings_(settings), http_({settings.timeout, settings.timeout, longest_answer}, settings.ca_file) {}

// Read each time, so that a new key needs no reload.
std::string Connection::key() const {
    std::string key(trim(read_file(settings_.key_file).value_or("")));
    if (key.empty() || key != printable(key))
        throw Unreachable(fmt::format("its key_file {} is not there, or is not one line", settings_.key_file));
    return key;
}

Connection::Reply Connection::send(const std::string& method, const std::string& target, const std::string& body) {
    const auto answer = http_.exchange(method, settings_.url + target, "X-API-Key: " + key(), body);
    if (!answer.failure.empty())
        throw Unreachable(fmt::format("it gave no answer ({})", answer.failure));
    if (!contains(std::array{200, 201, 400, 404, 409, 422}, answer.status))
        throw bad_status(answer.status);
    try {
        return {answer.status, Json::parse(answer.body)};
    } catch (const Refusal&) {
        throw std::runtime_error(fmt::format("its answer, with HTTP status {}, is not JSON", answer.status));
    }
}

Connection::Reply Connection::post(const std::string& path, const Json& body) {
    auto reply = send("POST", path, body.dump());
    if (!reply.body.is_object())
        throw std::runtime_error("its answer is not a JSON object");
    return reply;
}

std::vector<AppFields> Connection::list(const std::string& path, const std::string& query) {
    std::vector<AppFields> rows;
    for (auto page_size = page_rows; page_size == page_rows;) {
        if (rows.size() >= most_rows)
            throw std::runtime_error(fmt::format("it lists {} rows or more", most_rows));
        const auto page = send("GET", fmt::format("{}?limit={}&offset={}{}", path, page_rows, rows.size(), query), "");
        if (!page.ok())
            throw bad_status(page.status);
        if (!page.body.is_array())
            throw std::runtime_error("its list is not a JSON array");
        const auto items = page.body.items();
        page_size = items.size();
        for (const auto& item : items)
            rows.emplace_back(item);
    }
    return rows;
}

} // namespace gpuresv::app
