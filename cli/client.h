// Calls the daemon. A refusal, or a daemon that does not answer, throws a Refusal.
#pragma once

#include "common/base/json.h"
#include "common/base/refusal.h"
#include "common/base/text.h"
#include "common/base/zone.h"

namespace gpuresv {

// A change was sent and no answer came, so it may have been made.
struct LostAnswer : Refusal {
    explicit LostAnswer(const Refusal& refusal) : Refusal(refusal) {}
};

class Client {
public:
    // `path` is what follows the API's root. A GET's arguments go into the query.
    Json call(const std::string& method, const Names& path, const Json& arguments);
    std::string transfer(const std::string& method, const Names& path, const std::string& query,
                         const std::string& body);

    // The daemon's, once it has answered.
    const Zone& zone() const { return zone_; }
    const std::string& mode() const { return mode_; }

private:
    Zone zone_{""};
    std::string mode_;
};

} // namespace gpuresv
