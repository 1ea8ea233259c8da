// A reservation app as the ledger.
//
// A pass never waits for the app. It leaves questions and messages in the `State`, a thread of the daemon makes the
// calls, and each answer brings another pass. So a pass admits jobs as if it had their leases, and in the end takes
// back those that it has still to ask for.
#pragma once

#include "common/app/state.h"
#include "common/decide/admission.h"

namespace gpuresv::app {

// A repeated key brings the earlier row, whatever has become of it or of the job.
bool serves(const Reservation& lease, const Terms& terms, Time now);
// `cause` is a clause, as in "it gave HTTP status 502".
Refusal outage(const std::string& cause);

// The back end for one pass: the app if the settings name one, and otherwise the built-in ledger.
std::unique_ptr<LedgerBackend> backend_for(const Config& config, State& state);

class Backend : public LedgerBackend {
public:
    Backend(const AppSettings& settings, State& state) : settings_(settings), app_(state) {}

    // backend.cpp
    void synchronise(Pass& pass) override;
    bool is_reachable() const override { return app_.problem().empty(); }
    bool may_change_leases() const override { return false; }
    const Workspace* workspace(const Config& config, const std::string& name) override;
    bool knows_bookings_of(Pass& pass, const Job& job) override;
    bool allows_stop(Pass& pass, const Cause& cause, Time begins) override;
    void explain_delayed_stop(Pass& pass, const Job& job) override;
    void consult(const Victims& victims) override;
    bool prefers_to_stop(const Run& run) const override;

    // leasing.cpp. A denial stands until asking again has succeeded.
    std::optional<Refusal> check_lease(const Pass& pass, const LeaseRequest& request, Interval span) override;
    bool has_withdrawn(const Pass& pass, const LeaseRequest& request) override {
        return check_lease(pass, request, {}).has_value();
    }
    bool has_granted(Pass& pass, const LeaseRequest& request) override;
    void confirm_leases(Admission& admission) override;

    // outbox.cpp
    void run_ended(const Run& run, Time time) override;
    void report_changes(Pass& pass) override;

private:
    // The job has waited for an answer from `since` on. It keeps its reason unless the app is slow or down.
    void await_answer(Pass& pass, const Job& job, Time since);
    // Files the answers that have come since the last pass.
    void take_answers(Pass& pass);

    const AppSettings& settings_;
    State& app_;
    std::map<std::string, Workspace> workspaces_;
};

// mirror.cpp: keeps the ledger in step with what the app lists. New bookings get their nodes from the repair stage.
void follow_listings(Pass& pass, State& app);

// outbox.cpp: gives back a lease that no job has run on.
void give_back(Pass& pass, State& app, const Reservation& lease);
// Lets jobs that were denied for lack of room ask again at once.
void expect_room(State& app, Time now);

} // namespace gpuresv::app
