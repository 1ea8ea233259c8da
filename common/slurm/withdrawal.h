// Takes out of Slurm all that gpuresv has put there. The plugin must have stopped enforcing, or be gone.
#pragma once

#include "common/base/text.h"

namespace gpuresv::slurm {

struct Withdrawal {
    int jobs = 0;
    int reservations = 0;
    // Jobs that keep part of what their release changed, because only a working plugin can put that back.
    Names narrowed;
    // What could not be done this time, each with its cause.
    Names left;
};

// One sweep. Throws slurm::Error if slurmctld does not answer.
Withdrawal withdraw();

} // namespace gpuresv::slurm
