// Lets a request through to its call, if its sender may make it, and not too often.
#pragma once

#include "gpuresvd/api/routes.h"
#include "gpuresvd/http_server.h"

namespace gpuresv {

class Router {
public:
    Router(Service& service, Alarm& alarm, SideLedger& ledger, Credentials& credentials)
        : service_(service), alarm_(alarm), ledger_(ledger), credentials_(credentials) {}

    Admission admit(const Request& request);

private:
    void count_request(const Person& sender);
    Response answer(const Request& request, const Route& route, const Caller& caller);

    Service& service_;
    Alarm& alarm_;
    SideLedger& ledger_;
    Credentials& credentials_;
    std::mutex mutex_;
    Time counted_second_;
    std::map<std::string, int> requests_;
};

} // namespace gpuresv
