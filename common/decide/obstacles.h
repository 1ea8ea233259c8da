// Remembers why Slurm would not start a job, so that it is tried again later and not at once.
#pragma once

#include "common/decide/pass.h"

namespace gpuresv {

Reason blocked_by_slurm(const std::string& word);

// `column` is Slurm's Reason for the job, or the error with which it refused the release.
void note_obstacle(Pass& pass, const Job& job, const std::string& column);

// Slurm kills an attempt that it has forgotten as its nodes register. A launch just then fails for good, or drains the
// node.
void await_forgotten_start(Pass& pass, const Job& job);

// Null if there is none.
const Obstacle* obstacle_of(const Pass& pass, const Job& job);

// A job has ended, which may have freed something under a limit.
void lift_obstacles(Pass& pass, const Job& ended);

void forget_old_obstacles(Pass& pass);

} // namespace gpuresv
