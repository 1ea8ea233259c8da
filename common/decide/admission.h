// How a waiting job becomes a run, once it has nodes and a reservation.
#pragma once

#include "common/decide/preemption.h"
#include "common/decide/shared_limits.h"
#include "common/decide/waiting.h"

#include <list>

namespace gpuresv {

// When a window next takes one of the nodes. Slurm starts no job within its last minute before that.
Time next_window(const Pass& pass, const Slots& slots);
inline constexpr Duration shortest_stay = 62s;
// No job starts at the very second that is planned for it.
inline constexpr Duration start_allowance = 5s;
// Slurm starts a heterogeneous job only in its next backfill pass, and the lease must not be short by that.
inline constexpr Duration backfill_allowance = 30s;

Duration lease_length(const Pass& pass, const Waiting& job, const Option& option);
// Sets what follows from a job's options.
void take_options(Run& run, const JobRequest& request, bool best_effort);
// Gives a best-effort run its reservation.
void add_admission(Pass& pass, Run& run);
// The run that the job would have on those nodes, with no reservation yet.
Run draft_run(const Pass& pass, const Waiting& job, const Option& option, const Slots& slots);
// Drops a run that never started, without a charge.
void drop_unstarted(Pass& pass, const Run& run);

// By booking, the GPUs that waiting jobs will take once their nodes are cleared.
struct AwaitedGpus {
    std::map<std::pair<ReservationId, NodeIndex>, int> on_node;
    std::map<std::pair<ReservationId, Uid>, int> by_user;
};

// The stages that start jobs all do so through this.
class Admission {
public:
    // A run that this pass admitted, and the request that Slurm is to start it with.
    struct Release {
        const Job* job;
        JobRequest pinned;
        Duration lease_length;
    };

    Admission(Pass& in_pass, Allocation& of_nodes, Preemption& stops);

    // Whether there is another job in the record that Slurm's array throttle would let start.
    bool has_next(Waiting& job);
    // Whether it must not take what its owner's limits leave, because others are being stopped for a job that needs
    // that. If so, it is told.
    bool waits_for_owners_job(const Waiting& job);
    // Counts a job that runs or is about to against its array's throttle.
    void count_task(const Waiting& job) { ++active_tasks_[job.job->id.number]; }
    // Slurm starts a heterogeneous job only if each component can have nodes of its own. This narrows a component's
    // demand to the nodes that the earlier ones leave, whether they have been admitted or wait for the nodes in
    // `awaited_nodes`. It returns false, and says why, if none will do.
    bool keep_apart(Waiting& job, Names awaited_nodes = {});

    // Stores a demand until the pass ends.
    const Demand& keep(Demand narrowed) { return narrowed_demands_.emplace_back(std::move(narrowed)); }

    // Adds the run and orders its release. `cover` gives it its reservation.
    const Run& admit(Waiting& job, const Option& option, const Slots& slots, const std::function<void(Run&)>& cover);
    // Takes back a run that this pass has admitted.
    void abandon(const Run& run);
    const std::map<RunId, Release>& releases() const { return releases_; }

    Pass& pass;
    Allocation& allocation;
    Preemption& preemption;
    AwaitedGpus awaited;
    SharedLimits limits;

private:
    std::map<RunId, Release> releases_;
    // By array.
    std::map<std::uint32_t, int> active_tasks_;
    std::list<Demand> narrowed_demands_;
};

} // namespace gpuresv
