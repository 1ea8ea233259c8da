// Remembers why Slurm would not start a job that was released, so that it is tried again later and not at once.
#pragma once

#include "common/decide/pass.h"

namespace gpuresv {

struct StartFailure {
    Reason reason;
    // It is one of Slurm's limits, and not a passing lack of cores.
    bool is_limit = false;
    Uid user{};
    std::string account;
    Time since;
    Duration backoff{};
    // Where it has failed. The cause may lie in something that only Slurm counts, and that other nodes have.
    std::set<std::string> nodes;
};

Reason blocked_by_slurm(const std::string& word);

class StartFailures {
public:
    // `column` is Slurm's Reason for the job, or the error with which it refused the release.
    void note(const Pass& pass, const Job& job, const std::string& column);
    // Slurm kills an attempt that it has forgotten as its nodes register. A launch just then fails for good, or drains
    // the node, so the job backs off.
    void await_forgotten_start(const Job& job, Time now);
    // Null if there is none.
    const StartFailure* of(const Job& job) const;
    // A job has ended, which may have freed something under a limit.
    void lift(const Job& ended);
    void forget_old(Timers& timers);

    // The errors with which Slurm refused the last pass's releases. Whoever applies the orders sets this.
    std::map<JobId, std::string> refusals;
    // By node, when a released job last found an earlier one still leaving it.
    std::map<std::string, Time> last_cleaning;
    // The runs that the last pass found booting.
    std::set<RunId> booting;

private:
    std::map<std::string, StartFailure> failures_;
};

} // namespace gpuresv
