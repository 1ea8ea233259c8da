// Gives a new GPU job a true reason at once. Until it has one, squeue shows gpuresv's hold as JobHeldUser.
//
// The submission's hook cannot write it, because Slurm makes the job's record only afterwards. So a thread takes the
// lock on the jobs when the submission lets go of it, which is about when sbatch gets its answer.
#pragma once

#include "common/base/ids.h"

namespace gpuresv {

// For the hook, when it has held a submission. That may still come to nothing.
void expect_held_job(Uid owner, bool daemon_answers);

} // namespace gpuresv
