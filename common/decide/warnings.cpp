// Warns every job whose GPUs may be needed soon, and withdraws the other warnings.
#include "common/decide/stages.h"

#include <fmt/core.h>

namespace gpuresv {
namespace {

// Plans shift as jobs come and go, so a warning is withdrawn only after a calm of this part of the notice.
constexpr int calm_per_notice = 30;

// Warns the jobs that will be past their guarantee at `time`, if the node cannot hold them beside what is promised.
void warn_at(Pass& pass, const Allocation& allocation, Preemption& preemption, NodeIndex node, Time time,
             Cause::Kind kind) {
    const View promised{kind == Cause::Kind::booking ? claims::firm : claims::firm_or_foreseen};
    Load lingering;
    std::vector<std::pair<const Run*, const Allocation::Occupant*>> overstayers;
    for (const auto& occupant : allocation.occupants(node)) {
        const auto* run = pass.ledger.find(occupant.run);
        if (run && !run->stopping() && run->safe_until() <= time &&
            run->limit_end > std::max(time, run->safe_until() + pass.config.grace)) {
            lingering += occupant.load;
            overstayers.emplace_back(run, &occupant);
        }
    }
    for (const auto& [run, occupant] : overstayers) {
        // Slurm itself preempts for the jobs that may, and gives the notice that the site has set.
        const auto by_gpuresv_alone = promised.skipping(
            [&tenant = occupant->tenant](const Claim& claim) { return claim.tenant.may_preempt(tenant); });
        const auto lack =
            lingering.beyond(pass.calendar.room({node, {}, occupant->tenant}, {time, time + 1s}, by_gpuresv_alone));
        if (lack.beyond(occupant->load) != lack && (kind == Cause::Kind::booking || run->yields_to_leases()) &&
            !run->no_overstay)
            preemption.warn(*run, {kind, time});
    }
}

void warn_on(Pass& pass, const Allocation& allocation, Preemption& preemption, NodeIndex node) {
    const auto& occupants = allocation.occupants(node);
    std::set<Time> times;
    Time first = never;
    for (const auto& occupant : occupants) {
        if (const auto* run = pass.ledger.find(occupant.run)) {
            first = std::min(first, std::max(pass.now, run->safe_until()));
            times.insert(std::max(pass.now, run->safe_until()));
        }
    }
    for (const auto& claim : pass.calendar.claims(node))
        if (claims::firm_or_foreseen.has_any(claim.kind) && claim.span.start > first)
            times.insert(claim.span.start);
    for (const Time time : times) {
        if (!pass.timers.reached_or_set(time - pass.lead()))
            return;
        warn_at(pass, allocation, preemption, node, time, Cause::Kind::booking);
        warn_at(pass, allocation, preemption, node, time, Cause::Kind::lease);
    }
}

// If the stop that a job was signalled for has not come, a later one must signal it again.
void forget_old_signal(Pass& pass, const Run& run) {
    if (const auto signalled = run.signalled();
        signalled && !run.stopping() && !run.evicted() && !run.no_overstay &&
        pass.timers.reached_or_set(*signalled + run.granted_lead(pass.config) + pass.config.grace)) {
        pass.change(run, [](Run& edited) { edited.drop_cause(); });
        pass.timers.set(pass.now + 1s);
    }
}

} // namespace

void warn_jobs_at_risk(Pass& pass, const Allocation& allocation, Preemption& preemption,
                       std::map<RunId, Time>& safe_since) {
    for (NodeIndex node = 0; node < pass.cluster().nodes.size(); ++node)
        if (pass.in_service(node))
            warn_on(pass, allocation, preemption, node);
    const auto safe_before = std::exchange(safe_since, {});
    for (const auto* run : pass.all_runs()) {
        forget_old_signal(pass, *run);
        if (!run->warning() || run->stopping() || run->evicted() || preemption.is_at_risk(*run))
            continue;
        const Time safe = safe_before.contains(run->id) ? safe_before.at(run->id) : pass.now;
        if (run->running() && stated_guarantee(pass.ledger, *run) <= run->warning()->earliest_stop &&
            !pass.timers.reached_or_set(safe + pass.config.notice / calm_per_notice)) {
            safe_since[run->id] = safe;
            continue;
        }
        pass.change(*run, [](Run& edited) { edited.withdraw_warning(); });
        if (run->running())
            pass.announce(
                *run, Code::WarningWithdrawn,
                fmt::format("Job {} is no longer at risk. You will be warned again before it is.", run->job.text()));
    }
}

} // namespace gpuresv
