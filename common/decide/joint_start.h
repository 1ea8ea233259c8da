// Slurm starts the components of a heterogeneous job only together. So overstayers are stopped for such a job only once
// every component has a place, and then all those places are kept for it.
#pragma once

#include "common/decide/booked_jobs.h"
#include "common/decide/lease_plans.h"

namespace gpuresv {

// One job, or the components of a heterogeneous one.
using Components = std::vector<Waiting*>;

class JointStart {
public:
    // It must be made before any of the components is tried.
    JointStart(Admission& admission, BookedJobs& booked, ProvisionalLeases& provisional, LeasePlans& plans,
               const Components& components);

    // Tries a component in its provisional lease and its bookings.
    Outcome try_component(Waiting& job);
    // Gives a component that cannot have a lease now the place where it soon could. Returns whether there is one.
    bool find_place(Waiting& job, const Options& options);
    // For a job that cannot start now. It takes back what its components were given in this pass. If each has a place,
    // it clears those. Returns whether the places are kept for the job, which then needs no planned start.
    bool wait();

private:
    std::optional<std::vector<Room>> rooms_from(Time needed);
    bool lease_fits(const Waiting& job, Time start) const;
    Opening opening_of(const Waiting& job, Time start) const;
    Time start_if_cleared_for(Time needed) const { return std::max(needed, pass_.now + pass_.config.grace); }
    bool is_granted();
    void keep_places(Time start);

    Admission& admission_;
    Pass& pass_;
    BookedJobs& booked_;
    ProvisionalLeases& provisional_;
    LeasePlans& plans_;
    const Components& components_;
    std::int64_t last_run_before_;
    // A stop for the job began in an earlier pass.
    bool stop_has_begun_ = false;
};

} // namespace gpuresv
