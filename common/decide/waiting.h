// A gated job that waits for nothing but a reservation.
#pragma once

#include "common/decide/pass.h"

namespace gpuresv {

enum class Outcome {
    started,
    // Its booking has room for it, and its nodes are being cleared or it is about to open.
    awaits_nodes,
    // The bookings that open before its own are served first.
    awaits_turn,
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
    // The latest opening of a booking that it may try so far.
    Time turn = never;

    const JobRequest& request() const { return job->state->request; }
    bool limited() const { return obstacle && obstacle->is_limit; }
    JobId next_id() const;
};

// Whether there is another job in the record that Slurm's array throttle would let start.
bool has_next(Pass& pass, Waiting& job);

} // namespace gpuresv
