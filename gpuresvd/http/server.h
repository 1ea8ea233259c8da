// Receives HTTP requests on one socket, and keeps them within limits.
#pragma once

#include "common/base/files.h"
#include "common/base/json.h"
#include "common/base/refusal.h"
#include "common/base/text.h"

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>

struct MHD_Daemon;

namespace gpuresv {

struct Request {
    // The path and the query, as they were sent.
    std::string target;
    std::string method;
    // Split at the slashes.
    Names path;
    Json query = Json::object();
    // The names are in lower case. A header that was sent twice has its values joined by commas.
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

// Keeps clients that send or read slowly from using up the connections, by closing the one that has taken longest.
// It is safe to use from any thread.
class SlowClients {
public:
    static constexpr std::size_t most_waited_for = 250;

    // The daemon now waits for the client on this socket to send or read.
    void wait_for(int socket);
    // The daemon no longer waits for that client, or the socket is about to be closed.
    void forget(int socket);

private:
    std::mutex mutex_;
    std::uint64_t turns_ = 0;
    std::map<int, std::uint64_t> turn_by_socket_;
};

// What becomes of a request whose headers are acceptable.
struct AcceptedRequest {
    std::size_t largest_body = 0;
    std::function<Response(const Request&)> answer;
};

// In PEM.
struct TlsIdentity {
    std::string certificate;
    std::string private_key;

    bool operator==(const TlsIdentity&) const = default;
};

class HttpServer {
public:
    // The handler is called before the body is read. It and its `answer` may throw a Refusal.
    using Handler = std::function<AcceptedRequest(const Request&)>;

    // The socket stays the caller's, so that another server can take it over.
    HttpServer(const Descriptor& socket, Handler handler, std::optional<TlsIdentity> identity = {});

    const Handler admit;
    const std::optional<TlsIdentity> tls;
    SlowClients slow_clients;

private:
    std::unique_ptr<MHD_Daemon, void (*)(MHD_Daemon*)> daemon_;
};

} // namespace gpuresv
