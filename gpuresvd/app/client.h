// The calls of the reservation-app protocol, as a controller makes them. They throw as a Connection does.
#pragma once

#include "common/api/http_client.h"
#include "gpuresvd/app/parsing.h"

namespace gpuresv::app {

// No answer came at all, so that further requests would only wait in vain too.
struct Unreachable : std::runtime_error {
    using std::runtime_error::runtime_error;
};

// Sends requests to a reservation app. A failure throws a std::exception whose text is a clause about the app, as in
// "it gave HTTP status 502".
class Connection {
public:
    struct Reply {
        // It is a success, or a refusal of this very request. Any other status throws.
        long status = 0;
        Json body;

        bool ok() const { return status / 100 == 2; }
    };

    explicit Connection(const AppSettings& settings);

    Reply post(const std::string& path, const Json& body);
    // Fetches all pages of a list. `query` is empty or begins with '&'.
    std::vector<Fields> list(const std::string& path, const std::string& query = "");

private:
    Reply send(const std::string& method, const std::string& target, const std::string& body);
    std::string key() const;

    AppSettings settings_;
    HttpClient http_;
};

class Client {
public:
    Client(const Config& config, People& people)
        : connection_(config.app.value()), default_workspace_(config.default_workspace), people_(people) {}

    // Fetches one user's rows, or all rows and the classes. Cancelled rows are included, because a row's
    // absence does not prove that it was cancelled.
    Listing fetch(const std::optional<NewJob>& owner);
    const ClassLabels& labels() const { return labels_; }

    Answer take_lease(const Ask& ask);
    // Returns what the reservation cost in the end, or nothing if the app will not cancel it.
    std::optional<Su> cancel(ReservationId id, const std::string& reason);
    void report(const std::string& key, const OverstayReport& overstay);

    // Leaves in `asks` those that the app admits, in its order, and returns the answers to the others.
    std::vector<Answer> select_admissions(std::vector<Ask>& asks);
    std::set<RunId> select_victims(const Question& question);

private:
    void fetch_classes();
    bool learn_spelling(const std::string& workspace);
    // Null if the app has no such class.
    Json terms_json(const Terms& terms) const;

    Connection connection_;
    std::string default_workspace_;
    People& people_;
    ClassLabels labels_;
    std::map<std::string, std::int64_t> active_classes_;
    // Slurm lowers the case of accounts, and the app wants its groups' names exactly.
    std::map<std::string, std::string> spellings_;
};

} // namespace gpuresv::app
