// What an order does to a job's state. The job_submit plugin and the simulator both go by this.
#pragma once

#include "common/model/job_state.h"

namespace gpuresv {

// What Slurm's record says of the job when the order arrives.
struct RecordStatus {
    int attempt = 0;
    bool pending = false;
    bool running = false;
    bool completing = false;
    bool held = false;
    bool held_by_user = false;
    // Slurm sets this anew at each requeue.
    Time submitted;
};

struct OrderEffect {
    std::optional<JobState> state;
    // How long after its requeue the job may start again, in place of Slurm's two minutes.
    std::optional<Duration> rest;
    // Whether a job that the order ends is requeued.
    bool requeue = false;
};

// Nothing if the order is outdated, which means that the job is no longer as its sender saw it.
std::optional<OrderEffect> effect_of(const Order& order, const RecordStatus& job, std::optional<JobState> state);

// For a waiting job. It loses a grant that it has not used yet.
void hold_again(JobState& state, const RecordStatus& job);

} // namespace gpuresv
