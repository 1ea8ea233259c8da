// Follows released jobs until they run, or are held again.
#include "common/decide/messages.h"
#include "common/decide/stages.h"
#include "common/ledger/billing.h"

namespace gpuresv {
namespace {

// How long Slurm gets to start a released job: once it has given a reason, if it gives none, and where only its
// backfill pass can start the job or a node is still being cleaned.
constexpr Duration patience_with_reason = 3s;
constexpr Duration patience = 15s;
constexpr Duration long_patience = 2min;

void take_allocation(Pass& pass, Run& run, const Job& job) {
    run.placement = job.allocation;
    const auto gpus = gpus_of(job.allocation);
    if (std::is_permutation(gpus.begin(), gpus.end(), run.gpus.begin(), run.gpus.end()) || gpus.empty())
        return;
    run.gpus = gpus;
    for (const auto& link : run.chain) {
        if (auto& lease = pass.ledger.edit(link.reservation); link.is_lease() && !lease.billed) {
            lease.gpus = gpus;
            lease.pricing = pricing_of(gpus, pass.config);
        }
    }
}

// A lease begins when its job does, and keeps its length unless that time is promised. A start that is only planned
// moves back instead.
void shift_lease(Pass& pass, Run& run, Link& link, Duration delay) {
    auto& span = link.span;
    span.start = std::min(std::max(span.start, run.since), span.end);
    const Interval added{span.end, span.end + delay};
    if (delay > 0s && run.chain.size() == 1 && pass.backend.may_change_leases() &&
        pass.calendar.fits(pass.slots(run), added, View{claims::promised}.skipping(claims::plan, Claim::Unowned{})))
        run.guarantee = span.end = added.end;
    pass.ledger.edit(link.reservation).span = span;
}

void begin(Pass& pass, const Run& starting, const Job& job, Time last_seen, bool was_booting) {
    if (starting.warning())
        pass.warned_as_they_began.insert(starting.id);
    pass.change(starting, [&](Run& run) {
        // Slurm keeps no start time of an attempt that it has already requeued. It still waited when it was last seen,
        // which was a moment before the clock was read.
        const bool shown = job.attempt == run.attempt;
        // Nor does it give a job a new start time if the boot was already under way when the job got the node.
        const Time started = std::max(shown ? job.started.value_or(run.since) : last_seen - 1s,
                                      was_booting ? last_seen - 1s : run.since);
        const auto delay = std::max(0s, started - run.since);
        run.start();
        run.since += delay;
        run.limit_end = after(run.limit_end, delay);
        if (run.preemptable_from)
            run.preemptable_from = after(*run.preemptable_from, delay);
        if (shown && !job.allocation.empty())
            take_allocation(pass, run, job);
        if (run.best_effort)
            pass.ledger.edit(run.last).span.start = run.since;
        for (auto& link : run.chain) {
            if (!link.is_lease())
                continue;
            shift_lease(pass, run, link, delay);
            auto& lease = pass.ledger.edit(link.reservation);
            lease.cost = price_of(lease, lease.span, pass.zone());
            bill(pass.ledger, lease.id, {pass.now, "leased"});
        }
    });
}

void tell_of_start(Pass& pass, const Run& starting) {
    pass.tell(starting, starting.best_effort ? Code::BestEffortAdmitted : Code::RuntimeGuaranteed,
              admission_message(pass, starting));
    if (const auto news = starting.news())
        pass.announce(starting, news->code, news->detail);
}

// Slurm gives the job that it preempts the site's GraceTime, which may be long.
bool is_being_preempted_on(const Pass& pass, const std::string& node) {
    return std::any_of(pass.seen.jobs.begin(), pass.seen.jobs.end(),
                       [&](const Job& job) { return job.in_grace_time && contains(nodes_of(job.allocation), node); });
}

void await_start(Pass& pass, StartFailures& failures, const Run& run, const Job& job) {
    const auto word = slurm_reason_word(job.reason);
    const auto cleaning = [&](const Share& share) {
        return pass.seen.completing.contains(share.node) ||
               (run.preempts != 0 && is_being_preempted_on(pass, share.node));
    };
    const bool slow = run.leader != 0 || std::any_of(run.placement.begin(), run.placement.end(), cleaning);
    // Slurm needs its time anew once the nodes are clean.
    Time ready = run.since;
    for (const auto& share : run.placement) {
        auto& last = failures.last_cleaning[share.node];
        last = cleaning(share) ? pass.now : last;
        ready = slow && run.preempts == 0 ? ready : std::max(ready, last + 1s);
    }
    const bool refused = job.held || explain_slurm_reason(word).is_limit;
    const auto allowed = slow ? long_patience : word == "None" ? patience : patience_with_reason;
    if (!run.recalled() && (refused || run.evicted() || pass.timers.reached_or_set(ready + allowed))) {
        if (const auto refusal = failures.refusals.find(run.job); !run.evicted())
            failures.note(pass, job, refusal == failures.refusals.end() ? job.reason : refusal->second);
        pass.ledger.edit(run.id).recall();
    }
    // The run stays until Slurm shows the job held again, because it may yet start first.
    if (run.recalled()) {
        pass.order(job, {.kind = Order::Kind::gate});
        if (const auto* failure = failures.of(job))
            pass.reasons.explain(job, failure->reason);
    }
}

void track_start(Pass& pass, StartFailures& failures, const Run& run, const Job* job, Time last_seen) {
    const bool granted = job && pass.is_gated(*job) && job->state->grant && job->state->grant->run == run.id;
    // Its guarantee and its charge begin when it really starts.
    if (granted && job->booting && job->attempt == run.attempt) {
        failures.booting.insert(run.id);
        return;
    }
    const bool was_booting = failures.booting.erase(run.id) > 0;
    if (granted && (job->attempt != run.attempt || job->started))
        return begin(pass, run, *job, last_seen, was_booting);
    if (granted && job->phase == Job::Phase::pending)
        return await_start(pass, failures, run, *job);
    const auto* record = job ? job : pass.job({run.job.number, {}});
    if (const auto refusal = failures.refusals.extract(run.job);
        refusal && record && record->state && !record->state->stale)
        failures.note(pass, *record, refusal.mapped());
    drop_unstarted(pass, run);
}

} // namespace

void track_starts(Pass& pass, StartFailures& failures, Time last_seen) {
    failures.forget_old(pass.timers);
    std::vector<RunId> starting;
    for (const auto* run : pass.all_runs()) {
        if (!run->running()) {
            starting.push_back(run->id);
            track_start(pass, failures, *run, pass.job(run->job), last_seen);
        }
    }
    // Only now, because a component's guarantee depends on the others'.
    for (const auto id : starting)
        if (const auto* run = pass.ledger.find(id); run && run->running())
            tell_of_start(pass, *run);
    failures.refusals.clear();
}

} // namespace gpuresv
