// HTTP requests and answers, as values.
#pragma once

#include "common/base/json.h"
#include "common/base/refusal.h"
#include "common/base/text.h"

#include <map>

namespace gpuresv {

struct Request {
    // As it was sent.
    std::string target;
    std::string method;
    // Split at the slashes.
    Names path;
    Json query = Json::object();
    // By their names in lower case. One that was sent twice has its values joined by commas.
    std::map<std::string, std::string> headers;
    std::string peer;
    // It came over TLS or loopback.
    bool confidential = false;
    std::string body;

    std::string header(std::string_view name) const {
        const auto found = headers.find(lower(name));
        return found == headers.end() ? "" : found->second;
    }
    Json arguments() const { return body.empty() ? query : Json::parse(body); }
};

struct Response {
    int status = 200;
    std::string body;
    std::string content_type = "application/json";
    std::map<std::string, std::string> headers;
};

Response refusal_response(const Refusal& refusal);

} // namespace gpuresv
