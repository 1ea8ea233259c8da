#include "common/decide/reclaim.h"
#include "common/decide/stages.h"

#include <fmt/core.h>

namespace gpuresv {
namespace {

// Plans shift as jobs come and go, so a warning is withdrawn only after a calm of this part of the notice.
constexpr int calm_per_notice = 30;

// Warns the jobs that will be past their guarantee at `time`, if the node cannot hold them beside what is promised.
void warn_at(Pass& pass, NodeIndex node, Time time, Cause::Kind kind) {
    const View promised{kind == Cause::Kind::booking ? firm_claims : firm_claims | Claim::plan | Claim::estimate};
    Load lingering;
    std::vector<std::pair<const Run*, Load>> overstayers;
    for (const auto& occupant : pass.floor.occupants(node)) {
        const auto* run = pass.books.find(occupant.run);
        if (run && !run->deadline && run->guarantee <= time &&
            run->limit_end > std::max(time, run->guarantee + pass.config.grace)) {
            lingering += occupant.load;
            overstayers.emplace_back(run, occupant.load);
        }
    }
    const auto lack = lingering.beyond(pass.calendar.room(node, {time, time + 1s}, promised));
    for (const auto& [run, load] : overstayers)
        if (lack.beyond(load) != lack && (kind == Cause::Kind::booking || run->yields) && !run->no_overstay)
            warn(pass, *run, {kind, time});
}

void warn_on(Pass& pass, NodeIndex node) {
    const auto& occupants = pass.floor.occupants(node);
    std::set<Time> times;
    Time first = never;
    for (const auto& occupant : occupants) {
        if (const auto* run = pass.books.find(occupant.run)) {
            first = std::min(first, std::max(pass.now, run->guarantee));
            times.insert(std::max(pass.now, run->guarantee));
        }
    }
    for (const auto& claim : pass.calendar.claims(node))
        if ((claim.kind & (firm_claims | Claim::plan | Claim::estimate)) != 0 && claim.span.start > first)
            times.insert(claim.span.start);
    for (const Time time : times) {
        if (!pass.due(time - pass.lead()))
            return;
        warn_at(pass, node, time, Cause::Kind::booking);
        warn_at(pass, node, time, Cause::Kind::lease);
    }
}

// If the stop that a job was signalled for has not come, a later one must signal it again.
void forget_old_signal(Pass& pass, const Run& run) {
    if (const auto signalled = run.signalled();
        signalled && !run.deadline && !run.evicted() && !run.no_overstay &&
        pass.due(*signalled + run.granted_lead(pass.config) + pass.config.grace)) {
        pass.change(run, [](Run& edited) { edited.cause.reset(); });
        pass.due(pass.now + 1s);
    }
}

} // namespace

void warn_jobs_at_risk(Pass& pass) {
    for (NodeIndex node = 0; node < pass.cluster().nodes.size(); ++node)
        if (pass.cluster().nodes[node].up)
            warn_on(pass, node);
    const auto safe_before = std::exchange(pass.memory.safe_since, {});
    for (const auto* run : pass.all_runs()) {
        forget_old_signal(pass, *run);
        if (!run->warning || run->deadline || run->evicted() || pass.at_risk.contains(run->id))
            continue;
        const Time safe = safe_before.contains(run->id) ? safe_before.at(run->id) : pass.now;
        if (run->running() && run->guarantee <= run->warning->earliest_stop &&
            !pass.due(safe + pass.config.notice / calm_per_notice)) {
            pass.memory.safe_since[run->id] = safe;
            continue;
        }
        pass.change(*run, [](Run& edited) {
            edited.warning.reset();
            edited.cause.reset();
        });
        if (run->running())
            pass.announce(
                *run, Code::WarningWithdrawn,
                fmt::format("Job {} is no longer at risk. You will be warned again before it is.", run->job.text()));
    }
}

} // namespace gpuresv
