// A gated job that waits for nothing but a reservation, and how it is admitted once it has one.
#pragma once

#include "common/decide/pass.h"

namespace gpuresv {

enum class Outcome {
    started,
    // Its booking has room for it, and its nodes are being cleared or it is about to open.
    awaits_nodes,
    waits,
    needs_lease,
};

struct Waiting {
    const Job* job;
    const Demand* demand;
    const Person* person;
    const Workspace* workspace;
    // Why Slurm did not start it last time. It may be tried again, but nobody is stopped for a job that a limit holds.
    const Obstacle* obstacle = nullptr;
    // It is too soon after that to try again.
    bool resting = false;
    // Why its booking is of no use, for a job that goes on to a lease.
    std::optional<Reason> booking_problem;
    // How many of the record's jobs have been dealt with: one, or several tasks of an array.
    std::size_t handled = 0;
    bool settled = false;

    const JobRequest& request() const { return job->state->request; }
    bool limited() const { return obstacle && obstacle->is_limit; }
    JobId next_id() const;
};

// Whether there is another job in the record that Slurm's array throttle would let start.
bool has_next(Pass& pass, Waiting& job);

Duration lease_length(const Pass& pass, const Waiting& job, const Option& option);

// What a job is told whose lease the ledger refuses.
Reason why_refused(const Pass& pass, const Job& job, const Refusal& refusal);

// The run that the job would have on those nodes, with no reservation yet.
Run draft_run(const Pass& pass, const Waiting& job, const Option& option, const Slots& slots);

// Adds the run and orders its release. `cover` gives it its reservation.
const Run& admit(Pass& pass, Waiting& job, const Option& option, const Slots& slots,
                 const std::function<void(Run&)>& cover);

// Drops a run that never started, without a charge.
void abandon(Pass& pass, const Run& run);

// When a window next takes one of the nodes. Slurm starts no job within its last minute before that.
Time next_window(const Pass& pass, const Slots& slots);
inline constexpr Duration shortest_stay = 62s;
// No job starts at the very second that is planned for it.
inline constexpr Duration start_allowance = 5s;

} // namespace gpuresv
