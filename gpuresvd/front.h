// The daemon's HTTP interface, on the ports that the settings name.
#pragma once

#include "gpuresvd/api/router.h"

namespace gpuresv {

class Front {
public:
    Front(Service& service, Alarm& alarm, const StateFolder& folder);

    // Reads the files that the settings name. If it throws, nothing has changed.
    void reconfigure(const Config& config);

private:
    HttpServer::Handler handler();
    void serve_tls(const WebSettings& web);

    SideLedger ledger_;
    Credentials credentials_;
    Router router_;
    HttpServer plain_;
    int tls_port_ = 0;
    Descriptor tls_socket_;
    std::unique_ptr<HttpServer> tls_;
};

} // namespace gpuresv
