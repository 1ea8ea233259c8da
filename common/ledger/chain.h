// A job's guarantee as a chain of reservations: adding links, using them up and cutting them off.
// All of these edit a Run, so they are called inside Schedule::change.
#pragma once

#include "common/base/refusal.h"
#include "common/calendar/schedule.h"

namespace gpuresv {

// The guaranteed quota of a workspace and class, or null.
const Reservation* guaranteed_quota(const LedgerCache& ledger, const std::string& workspace,
                                    const std::string& gpu_class);

// What a lease must leave room for. Its workspace's guaranteed GPUs are not kept from it.
View lease_view(const Schedule& schedule, const std::string& workspace, const std::string& gpu_class);

// A lease that is not yet in the ledger.
Reservation draft_lease(const World& world, const Run& run, Interval span);

// Adds a link at the chain's end, which is where its span must begin.
void append_lease(Schedule& schedule, Run& run, Reservation lease, const std::string& actor = by_gpuresv);

// How much of a booking a run could have from `from` on: up to its end, or to a window on the run's nodes.
Interval usable_span(const Schedule& schedule, const Run& run, const Reservation& booking, Time from);

// Links a run to a booking from `span.start` on, by a lease that the pool pays if the booking is a quota.
// Leases give way to it, and go on after it if they reached further.
void link_to(Schedule& schedule, Run& run, const Reservation& booking, Interval span);

// From now on the run has, and its leases pay for, only what it has kept of its nodes.
void shrink_to(Schedule& schedule, Run& run, const Placement& kept);

// Whether the workspace's rules allow the run that time on its guaranteed GPUs.
bool pool_can_pay(const Schedule& schedule, const Run& run, Interval span);

// Up to when in `span` the calendar has room for a lease that follows on.
Time lease_fits_until(const Schedule& schedule, const Run& run, Interval span);

// Why the run cannot have a lease from its guarantee up to `until`, if it cannot.
std::optional<Refusal> check_follow_on(const Schedule& schedule, const Run& run, const Person& asker, Time until);

// Uses up the links that are over by `time`.
void advance_chain(Schedule& schedule, Run& run, Time time);

// Drops the chain from `time` on, and refunds its leases.
void cut_chain(Schedule& schedule, Run& run, Time time);

// Charges the overstay up to `time`, as far as it has not been. The grace of a stop is overstay too.
void bill_overstay(Schedule& schedule, Run& run, Time time);

// What users are told: a heterogeneous job is safe only while all its components are.
Time stated_guarantee(const LedgerCache& ledger, const Run& run);
// The same, but nothing for a best-effort job.
inline std::optional<Time> guarantee_of(const LedgerCache& ledger, const Run& run) {
    return run.best_effort ? std::nullopt : std::optional(stated_guarantee(ledger, run));
}

} // namespace gpuresv
