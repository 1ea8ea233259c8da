// Whoever grants leases and keeps the bookings: gpuresv's own ledger, or a reservation app (common/app).
//
// This class is the interface, and its own answers are those of the built-in ledger.
#pragma once

#include "common/decide/pass.h"
#include "common/ledger/chain.h"
#include "common/policy/victims.h"
#include "common/policy/workspace_rules.h"

namespace gpuresv {

class Admission;

struct LeaseRequest {
    const Job& job;
    // The run that the job would have, with no reservation yet.
    Run run;
    Duration length;
};

class LedgerBackend {
public:
    virtual ~LedgerBackend() = default;

    // Takes in what has changed elsewhere since the last pass.
    virtual void synchronise(Pass& /*pass*/) {}
    // Passes on what this pass has changed.
    virtual void report_changes(Pass& /*pass*/) {}
    // For a run that has ended at `time`, before its chain is cut.
    virtual void run_ended(const Run& /*run*/, Time /*time*/) {}

    // While it is not, the bookings in the cache may be out of date.
    virtual bool is_reachable() const { return true; }
    // Whether a pass may lengthen, split or add a lease without asking.
    virtual bool may_change_leases() const { return true; }
    // Null if there is none.
    virtual const Workspace* workspace(const Config& config, const std::string& name) { return config.workspace(name); }
    // Whether the bookings that a job's owner had when it was submitted are known. If not, it waits and is told why.
    virtual bool knows_bookings_of(Pass& /*pass*/, const Job& /*job*/) { return true; }

    // What stands against a lease for `span`, as far as is known.
    virtual std::optional<Refusal> check_lease(const Pass& pass, const LeaseRequest& request, Interval span) {
        auto lease = draft_lease(pass, request.run, span);
        if (request.run.best_effort) {
            lease.details = BestEffort{lease.holder()};
            lease.cost = Su::zero;
        }
        return check_rules(pass, pass.ledger, pass.people(request.job.user), lease, lease.cost);
    }
    // Whether a provisional lease has been refused since it was made.
    virtual bool has_withdrawn(const Pass& /*pass*/, const LeaseRequest& /*request*/) { return false; }
    // Whether a lease that passed the check is certain. If not, it is asked for and the job waits.
    virtual bool has_granted(Pass& /*pass*/, const LeaseRequest& /*request*/) { return true; }
    // Takes back the runs of this pass whose leases are not certain yet.
    virtual void confirm_leases(Admission& /*admission*/) {}

    // Whether jobs may be signalled and stopped for `cause`, if their stop is to begin at `begins`.
    virtual bool allows_stop(Pass& /*pass*/, const Cause& /*cause*/, Time /*begins*/) { return true; }
    // Tells a booked job if its victims' stop waits for an answer.
    virtual void explain_delayed_stop(Pass& /*pass*/, const Job& /*job*/) {}
    // It may have a say in who is stopped: it is shown a choice, and a later pass learns whom it prefers.
    virtual void consult(const Victims& /*victims*/) {}
    virtual bool prefers_to_stop(const Run& /*run*/) const { return false; }
};

} // namespace gpuresv
