// The calls of the reservation-app protocol, as a controller makes them. They throw as a Connection does.
#pragma once

#include "gpuresvd/app/connection.h"
#include "gpuresvd/app/rows.h"

namespace gpuresv::app {

class Client {
public:
    Client(const Config& config, People& people)
        : connection_(config.app.value()), default_workspace_(config.default_workspace), people_(people) {}

    // With the classes, unless it is for one user. Cancelled rows are included, since absence proves nothing.
    Listing fetch(const std::optional<NewJob>& owner);
    const ClassLabels& labels() const { return labels_; }

    Answer take_lease(const Ask& ask);
    // What the reservation cost in the end. Nothing if the app will not cancel it.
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
