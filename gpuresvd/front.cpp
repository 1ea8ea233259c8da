#include "gpuresvd/front.h"

#include "common/base/sockets.h"

#include <fmt/core.h>

namespace gpuresv {
namespace {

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

Front::Front(Service& service, Alarm& alarm, const StateFolder& folder)
    : ledger_(folder.ledger()), credentials_(service.people, ledger_), router_(service, alarm, ledger_, credentials_),
      plain_(listening_socket(SOCK_STREAM, service.config()->port), handler()) {
    reconfigure(*service.config());
}

HttpServer::Handler Front::handler() {
    return [this](const Request& request) { return router_.admit(request); };
}

void Front::serve_tls(const WebSettings& web) {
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

void Front::reconfigure(const Config& config) {
    const auto secret = proxy_secret(config.web);
    serve_tls(config.web);
    credentials_.trust_proxy(secret, config.web.proxy_user_header);
}

} // namespace gpuresv
