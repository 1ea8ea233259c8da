// The stages of a pass, in the order in which they run. Each has a file of its own.
#pragma once

#include "common/decide/pass.h"
#include "common/decide/waiting.h"

namespace gpuresv {

// starts.cpp: follows released jobs until they run, or are held again.
void track_starts(Pass& pass, Time last_seen);

// runs.cpp: follows running jobs to their end, and ends the reservations that are over.
void track_runs(Pass& pass, Time last_seen);

// standing.cpp: keeps a standing booking for each workspace's guaranteed_gpus.
void keep_standing_bookings(Pass& pass);

// relink.cpp: moves running jobs into bookings, and lets guarantees grow into the bookings that follow.
void relink_runs(Pass& pass);
void grow_guarantee(Pass& pass, const Run& run);
bool within_per_user_limit(const Pass& pass, const Reservation& booking, Uid user, int gpus, Time from,
                           RunId except = RunId::none);

// repair.cpp: moves, degrades and restores bookings as capacity goes and comes.
void repair_bookings(Pass& pass);

// steering.cpp: moves bookings that open soon to where they displace the least work.
void steer_bookings(Pass& pass);

// stops.cpp: stops that need no waiting job: maintenance, a lost booking, --gpuresv-no-overstay.
void stop_unconditionally(Pass& pass);
void stop_if_bound_to(Pass& pass, const Run& run);

// no_shows.cpp: finds the bookings that are named by jobs which wait for a dependency or their --begin.
void expect_deferred_jobs(Pass& pass);

// waiting.cpp: the gated jobs that could start if they had a reservation.
std::vector<Waiting> gather_waiting(Pass& pass);

// pledges.cpp: the jobs for which overstayers were stopped come first. Other pledges are dropped.
void redeem_pledges(Pass& pass, std::vector<Waiting>& waiting);

// booked_jobs.cpp
void admit_booked_jobs(Pass& pass, std::vector<Waiting>& waiting);
Outcome try_bookings(Pass& pass, Waiting& job);

// lease_queue.cpp
void admit_leases(Pass& pass, std::vector<Waiting>& waiting);

// best_effort.cpp
void admit_best_effort(Pass& pass, std::vector<Waiting>& waiting);

// headroom.cpp: stops overstayers while too few GPUs of a class are free.
void keep_headroom(Pass& pass);
// The GPUs of a class that are free beyond its headroom; negative if too few are.
int beyond_headroom(const Pass& pass, const std::string& gpu_class, const std::function<Load(NodeIndex)>& free_on);

// reclaim.cpp: warns and signals the victims of stops that are not due yet. From here on the floor shows the future.
void prepare_foreseen_stops(Pass& pass);

// warnings.cpp: warns every job whose GPUs may be needed soon, and withdraws the other warnings.
void warn_jobs_at_risk(Pass& pass);

// no_shows.cpp
void release_no_shows(Pass& pass);
// Whether a booking has been idle so long that its owner is warned if someone waits for it.
bool is_forfeitable(Pass& pass, const Reservation& booking);
// Whether this pass may release one of the idle bookings that were warned. Another pass then follows within a second.
bool releases_a_no_show(Pass& pass, const Bookings& warned);

// fences.cpp
std::vector<Fence> wanted_fences(const Pass& pass);

// orders.cpp: the orders that make Slurm's jobs match the ledger.
void write_orders(Pass& pass);

} // namespace gpuresv
