// Listens on the ports that the settings name. It lets a request through to its call if its sender may make that call,
// and does not ask too often.
#pragma once

#include "gpuresvd/api/calls.h"

namespace gpuresv {

class HttpListener {
public:
    explicit HttpListener(Service& service);

    // Reads the files that the settings name. If it throws, nothing has changed.
    void reconfigure(const Config& config);

private:
    HttpServer::Handler handler();
    void serve_tls(const WebSettings& web);
    void count_request(const Person& sender);
    Response answer(const Request& request, const Route& route, const Caller& caller);

    Service& service_;
    LedgerConnection ledger_;
    Credentials credentials_;
    std::mutex mutex_;
    Time counted_second_;
    // How many requests each sender has made in that second.
    std::map<std::string, int> requests_;
    // The servers come last, because their threads use the members above.
    HttpServer plain_;
    int tls_port_ = 0;
    Descriptor tls_socket_;
    std::unique_ptr<HttpServer> tls_;
};

} // namespace gpuresv
