// Receives HTTP requests, finds out who sent them and keeps them within limits.
#pragma once

#include "common/base/ids.h"
#include "common/base/json.h"

#include <functional>
#include <map>
#include <memory>

struct MHD_Daemon;

namespace gpuresv {

struct Request {
    Uid user{};
    std::string method;
    // What follows the API's root, split at the slashes.
    std::vector<std::string> path;
    Json query = Json::object();
    std::string body;
};

struct Response {
    int status = 200;
    std::string body;
    std::string content_type = "application/json";
    std::map<std::string, std::string> headers;
};

class HttpServer {
public:
    struct Handlers {
        // Called before the body is read, and may throw a Refusal. Returns how large the body may be.
        std::function<std::size_t(const Request&)> admit;
        std::function<Response(const Request&)> answer;
    };

    HttpServer(int port, Handlers handlers);

private:
    Handlers handlers_;
    std::unique_ptr<MHD_Daemon, void (*)(MHD_Daemon*)> daemon_;
};

} // namespace gpuresv
