// The stages of a pass that are plain functions. Each has a file of its own, and decide.cpp gives their order.
#pragma once

#include "common/decide/decide.h"
#include "common/decide/lease_plans.h"

namespace gpuresv {

// starts.cpp
void track_starts(Pass& pass, StartFailures& failures, Time last_seen);

// runs.cpp. It also ends the bookings that are over. Returns the runs whose stop a crash has kept from their job.
std::set<RunId> track_runs(Pass& pass, StartFailures& failures, Time last_seen);

// raised_limits.cpp. The second returns, for the administrator, the guarantees that could not follow.
void follow_raised_limit(Pass& pass, const Run& run);
Names short_of_raised_limits(const Pass& pass);

// quotas.cpp
void keep_quotas(Pass& pass);

// relink.cpp
void relink_runs(Pass& pass);
void grow_guarantee(Pass& pass, const AwaitedGpus& awaited, const Run& run);
bool within_per_user_limit(const Pass& pass, const AwaitedGpus& awaited, const Reservation& booking, Uid user, int gpus,
                           Time from, RunId except = RunId::none);

// repair.cpp
void repair_bookings(Pass& pass, AccessCheck& last_check);
void replace_bookings(Pass& pass, const Allocation& allocation);

// slurm_reservations.cpp
void use_slurm_reservations(Admission& admission, MagneticOffers& offers, std::vector<Waiting>& waiting);

// lease_queue.cpp
void admit_leases(Admission& admission, BookedJobs& booked, ProvisionalLeases& provisional, LeasePlans& plans,
                  Memory& memory, std::vector<Waiting>& waiting);

// best_effort.cpp
void admit_best_effort(Admission& admission, std::vector<Waiting>& waiting);

// absent_nodes.cpp
// A sentence that names the bookings which lie on nodes that are out of service, or "".
std::string bookings_at_risk(Pass& pass);
// The powered-down nodes that must boot now to be ready for a booking.
Names nodes_to_wake(Pass& pass);

// headroom.cpp
void keep_headroom(Pass& pass, const Allocation& allocation, Preemption& preemption);
// The GPUs of a class that are free beyond its headroom. It is negative if too few are.
int beyond_headroom(const Pass& pass, const std::string& gpu_class, const std::function<Load(NodeIndex)>& free_on);

// warnings.cpp
void warn_jobs_at_risk(Pass& pass, const Allocation& allocation, Preemption& preemption,
                       std::map<RunId, Time>& safe_since);

// fences.cpp
std::vector<Fence> wanted_fences(const Pass& pass, const std::vector<Plan>& plans);

// ungated_jobs.cpp
void inspect_ungated(Pass& pass, Inspections& inspections);

// orders.cpp. This ends the pass.
Decisions write_orders(Pass& pass, const Admission& admission, std::vector<Fence> fences);

} // namespace gpuresv
