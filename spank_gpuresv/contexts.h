// What the plugin does where. Any of these may throw.
#pragma once

extern "C" {
#include <slurm/spank.h>
}

namespace gpuresv {

// client.cpp: in sbatch, salloc and srun.
void register_options(spank_t spank);
// Slurm leaves a job's options in its environment, where they would apply to the jobs that it submits.
void forget_inherited_options();
void mark_terminal(spank_t spank);

// node.cpp: in slurmstepd, once for each step of a job.
void prepare_step(spank_t spank);
// Null if the step's tasks may be launched.
const char* refusal_to_launch();
void task_started(spank_t spank);
void task_ended();
void step_ended();

} // namespace gpuresv
