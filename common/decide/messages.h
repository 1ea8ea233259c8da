// What the owners of waiting and of running jobs are told. Each message says what happened, whether waiting helps and
// what to do.
#pragma once

#include "common/base/refusal.h"
#include "common/calendar/schedule.h"
#include "common/request/demand.h"

namespace gpuresv {

// So many jobs of a class get a place in line and an estimated start. Beyond them, every start would rewrite the
// reasons of the whole queue.
inline constexpr int planned_jobs = 20;

Reason waiting_for_booking(const World& world, const Reservation& booking);
Reason booking_full(const Schedule& schedule, const Reservation& booking, Uid user, bool may_lease);
Reason booking_ends_first(const Reservation& booking, bool may_lease);
Reason goes_on_with_a_lease(const Job& job);
Reason booking_degraded(const Reservation& booking);
Reason booking_elsewhere(const Reservation& booking, const JobRequest& request);
Reason booking_lacks_cores(const Reservation& booking, bool may_lease);

// `free` is when the nodes will be clear, if that is known.
Reason waiting_for_reclaim(const World& world, std::optional<Time> free);
Reason waiting_for_maintenance(const Schedule& schedule, const Slots& slots, const Option& option,
                               std::optional<Time> start = {});
Reason waiting_for_node(const World& world, const JobRequest& request, std::optional<Time> start);
Reason waiting_in_queue(const World& world, const std::string& gpu_class, int ahead, std::optional<Time> start);
Reason cpu_job_first(const World& world, std::optional<Time> start);
Reason waits_for_components();
Reason shares_its_only_nodes();
Reason owners_job_goes_first();
Reason best_effort_waits();

Reason no_capacity(const World& world, const Option& option, std::optional<Time> start);
// The class has GPUs enough for it, but not beside those that are `kept`, as in "kept free as headroom".
Reason never_enough(const World& world, const Option& option, const std::string& kept);
Reason app_unavailable(const World& world, const Refusal& outage);
// For a job whose lease the ledger refuses.
Reason why_refused(const Schedule& schedule, const Job& job, const Refusal& refusal);
Reason nodes_out_of_service(const World& world, const JobRequest& request, const Option& option, bool selective);
Reason booked_jobs_first(const World& world, const std::string& gpu_class, std::optional<Time> start);

// "It is guaranteed until ..., by booking 12.", or for a best-effort job what it goes without.
std::string guarantee_message(const World& world, const LedgerCache& ledger, const Run& run);
std::string admission_message(const Schedule& schedule, const Run& run);

std::string warning_message(const World& world, const Run& run, const Cause& cause, Time earliest_stop);

std::string stop_message(const World& world, const Run& run, const Cause& cause, Time begun);

} // namespace gpuresv
