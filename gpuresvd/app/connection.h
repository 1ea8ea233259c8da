// Sends requests to a reservation app. A failure throws a std::exception whose text is a clause about the app, as in
// "it gave HTTP status 502".
#pragma once

#include "common/api/http_client.h"
#include "common/config/config.h"
#include "gpuresvd/api/app_fields.h"

namespace gpuresv::app {

// No answer came at all, so that further requests would only wait in vain too.
struct Unreachable : std::runtime_error {
    using std::runtime_error::runtime_error;
};

class Connection {
public:
    struct Reply {
        // A success, or a refusal of this very request.
        long status = 0;
        Json body;

        bool ok() const { return status / 100 == 2; }
    };

    explicit Connection(const AppSettings& settings);

    Reply post(const std::string& path, const Json& body);
    // All pages of it. `query` is empty or begins with '&'.
    std::vector<AppFields> list(const std::string& path, const std::string& query = "");

private:
    Reply send(const std::string& method, const std::string& target, const std::string& body);
    std::string key() const;

    AppSettings settings_;
    HttpClient http_;
};

} // namespace gpuresv::app
