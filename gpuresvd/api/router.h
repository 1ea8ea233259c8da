// Maps requests onto calls.
#pragma once

#include "gpuresvd/api/calls.h"
#include "gpuresvd/http_server.h"

namespace gpuresv {

class Router {
public:
    Router(Service& service, Alarm& alarm) : service_(service), alarm_(alarm) {}

    HttpServer::Handlers handlers();

private:
    std::size_t admit(const Request& request);
    Response answer(const Request& request);
    Response answer_for_ledger(const Request& request);

    Service& service_;
    Alarm& alarm_;
    std::mutex mutex_;
    Time counted_second_;
    std::map<Uid, int> requests_;
};

} // namespace gpuresv
