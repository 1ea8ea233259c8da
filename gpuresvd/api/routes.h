// Every call of the HTTP interface. gpuresvd/web/openapi.yaml describes the same, and a test keeps the two in step.
#pragma once

#include "gpuresvd/api/calls.h"

#include <variant>

namespace gpuresv {

struct Route {
    using Plain = Json (*)(const Call&);
    using Whole = Response (*)(const Call&);

    std::string method;
    // A part in braces stands for the subject.
    std::string path;
    std::variant<Plain, Whole> call;
    // Any other is refused. Nothing if the call reads the request by itself.
    std::optional<Names> arguments;
    Audience audience = Audience::user;
    std::size_t largest_body = 16 << 10;
    // It is refused where a reservation app is the ledger.
    bool needs_own_ledger = false;
};

const std::vector<Route>& routes();

} // namespace gpuresv
