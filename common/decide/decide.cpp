#include "common/decide/stages.h"

namespace gpuresv {

Decisions decide(const World& world, LedgerCache& ledger, LedgerBackend& backend, Memory& memory, Time last_seen) {
    Pass pass(world, ledger, backend, memory.plans, memory.reasons);
    protect_clearings(pass, memory.clearings);
    memory.demands.begin_pass(world);

    // Bring the ledger up to date with what has happened.
    track_starts(pass, memory.start_failures, last_seen);
    auto lost_stops = track_runs(pass, memory.start_failures, last_seen);
    backend.synchronise(pass);
    Allocation allocation(pass);

    // Keep the bookings whole, and on the nodes that suit them best.
    keep_quotas(pass);
    relink_runs(pass);
    repair_bookings(pass, memory.access_check);
    replace_bookings(pass, allocation);

    Preemption preemption(pass, allocation, std::move(lost_stops));
    for (const auto* run : pass.all_runs())
        preemption.stop_if_bound_to(*run);

    // Start the waiting jobs, or clear nodes for them.
    auto waiting = gather_waiting(pass, memory.demands, memory.start_failures, {world.seen.jobs, memory.dependencies});
    Admission admission(pass, allocation, preemption);
    use_slurm_reservations(admission, memory.magnetic_offers, waiting);
    ProvisionalLeases provisional(admission);
    provisional.confirm_all(waiting);
    BookedJobs booked(admission, memory.clearings);
    booked.admit_all(waiting);
    IdleBookings idle(pass, booked.in_demand());
    LeasePlans plans(admission, provisional, idle, memory.plans);
    admit_leases(admission, booked, provisional, plans, memory, waiting);
    admit_best_effort(admission, waiting);
    backend.confirm_leases(admission);

    // Prepare for what comes later.
    keep_headroom(pass, allocation, preemption);
    preemption.prepare_foreseen_stops();
    warn_jobs_at_risk(pass, allocation, preemption, memory.safe_since);
    idle.release();
    backend.report_changes(pass);

    // The cores that a stop in this pass is to free need a fence at once.
    protect_clearings(pass, booked.new_clearings());
    memory.clearings = booked.clearings();
    memory.conflicts = preemption.conflicts();
    std::ranges::move(short_of_raised_limits(pass), std::back_inserter(memory.conflicts));
    memory.bookings_at_risk = bookings_at_risk(pass);
    inspect_ungated(pass, memory.inspected);
    return write_orders(pass, admission, wanted_fences(pass, memory.plans));
}

} // namespace gpuresv
