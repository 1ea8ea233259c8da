// Receives HTTP requests on one socket, and keeps them within limits.
#pragma once

#include "common/base/files.h"
#include "gpuresvd/http_message.h"
#include "gpuresvd/slow_clients.h"

#include <functional>
#include <memory>

struct MHD_Daemon;

namespace gpuresv {

// What becomes of a request whose headers are acceptable.
struct Admission {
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
    // Called before the body is read. It and the answer may throw a Refusal.
    using Handler = std::function<Admission(const Request&)>;

    // The socket stays the caller's, so that another server can take it over.
    HttpServer(const Descriptor& socket, Handler handler, std::optional<TlsIdentity> identity = {});

    const Handler admit;
    const std::optional<TlsIdentity> tls;
    SlowClients slow_clients;

private:
    std::unique_ptr<MHD_Daemon, void (*)(MHD_Daemon*)> daemon_;
};

} // namespace gpuresv
