// How a waiting job becomes a run, once it has nodes and a reservation.
#pragma once

#include "common/decide/waiting.h"

namespace gpuresv {

Duration lease_length(const Pass& pass, const Waiting& job, const Option& option);

// Sets what follows from a job's options.
void take_options(Run& run, const JobRequest& request, bool best_effort);
// Gives a best-effort run its reservation.
void add_admission(Pass& pass, Run& run);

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
