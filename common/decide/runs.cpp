// Follows running jobs to their end.
#include "common/decide/messages.h"
#include "common/decide/stages.h"
#include "common/ledger/billing.h"

namespace gpuresv {
namespace {

constexpr Duration overstay_billing_step = 1h;

void finish(Pass& pass, const Run& ending, Time time, const Job* job) {
    time = std::clamp(time, std::min(ending.since, pass.now), pass.now);
    const auto cause = ending.cause().value_or(Cause{Cause::Kind::own_request});
    // Its own node ends a job under --gpuresv-no-overstay, also while the daemon is down.
    if (!ending.stopping() && job && job->state && job->state->ended_attempt == ending.attempt)
        pass.tell(ending, cause.code(), stop_message(pass, ending, cause, time));
    pass.backend.run_ended(ending, time);
    pass.change(ending, [&](Run& run) {
        advance_chain(pass, run, time);
        bill_overstay(pass, run, time);
        cut_chain(pass, run, time);
        if (run.best_effort) {
            pass.ledger.append(Use{Use::Kind::best_effort, run.payer, {run.since, time}, total_of(run.gpus)});
            end_reservation(pass.ledger, run.last, Reservation::State::ended, {time, "refund"}, pass.zone());
        }
        pass.ledger.forget(run.id);
    });
}

// A crash may have lost the order with a warning, a signal or a stop. A warning's notice and a signal's lead then count
// from now. A stop, and an old warning, are decided anew, because whoever waited may be gone.
// Returns whether a stop was lost whose grace is not over.
bool take_back_lost_news(Pass& pass, const Run& run, const Job& job) {
    const auto* told = job.grant();
    if (told && run.signalled() && !told->signal_due && told->signal_at != run.signalled())
        pass.change(run, [&](Run& edited) { edited.repeat_signal(pass.now); });
    const auto warning = run.warning();
    if (!told || told->deadline || !warning || warning == told->warning)
        return false;
    const bool lost_stop = run.deadline() > pass.now;
    if (run.stopping() || pass.now >= warning->earliest_stop) {
        pass.change(run, [&](Run& edited) { edited.go_back_to(*told); });
        return lost_stop;
    }
    pass.show_at_terminal(job.id, warning->message);
    const Time noticed = pass.now + (run.best_effort || run.no_overstay ? 0s : pass.config.notice);
    pass.change(run, [&](Run& edited) { edited.repeat_warning(std::max(warning->earliest_stop, noticed)); });
    return false;
}

// For a guarantee that the ledger does not know of.
void add_free_lease(Pass& pass, Run& run, Time until) {
    const Time from = std::max(pass.now, run.guarantee);
    auto lease = draft_lease(pass, run, {from, std::max(from, until)});
    lease.pricing.clear();
    lease.cost = Su::zero;
    append_lease(pass, run, std::move(lease));
}

// A ledger that was restored from a backup lacks what the job has been promised since.
void honour_lost_guarantee(Pass& pass, const Run& run, const Job& job) {
    const Time told = job.grant() ? job.grant()->guarantee.value_or(Time{}) : Time{};
    if (told <= std::max(run.guarantee, run.revoked_guarantee) || run.best_effort || run.stopping())
        return;
    pass.change(run, [&](Run& edited) {
        advance_chain(pass, edited, pass.now);
        edited.drop_cause();
        add_free_lease(pass, edited, told);
    });
}

// Slurm shows no end of a requeued attempt. It sets a new time of submission once that is cleared away, but not always.
Time requeued_at(const Pass& pass, const Run& run, const Job& job, Time last_seen) {
    return job.submitted > run.since ? job.submitted : job.completing ? pass.now : last_seen;
}

// Returns false if Slurm still runs that attempt.
bool finish_if_over(Pass& pass, StartFailures& failures, const Run& run, Time last_seen) {
    const auto* job = pass.job(run.job);
    const auto* record = job ? job : pass.job({run.job.number, {}});
    // A slurmctld that was killed has forgotten that the job started. The lost attempt costs nothing.
    if (record && pass.is_gated(*record) && record->phase == Job::Phase::pending && record->attempt == run.attempt &&
        (job || contains(record->next_tasks, run.job.task.value_or(0)))) {
        // If Slurm remembers the release, it may start the job again first, and then the run goes on.
        if (record->grant()) {
            pass.order(*record, {.kind = Order::Kind::gate});
        } else {
            failures.await_forgotten_start(*record, pass.now);
            finish(pass, run, run.since, nullptr);
        }
    } else if (!job || job->user != run.payer.user || !pass.is_gated(*job)) {
        // A job that is not gated has been dismissed, and is taken over anew.
        finish(pass, run, last_seen, nullptr);
    } else if (job->attempt != run.attempt || job->phase != Job::Phase::running) {
        finish(pass, run, job->attempt != run.attempt ? requeued_at(pass, run, *job, last_seen) : job->ended, job);
        failures.lift(*job);
    } else {
        return false;
    }
    return true;
}

// Uses up its links, bills its overstay, and follows changes to its time limit and its nodes.
void keep_current(Pass& pass, const Run& run, const Job& job) {
    // Until the first update, the limit may be one that was cut to get the job started before a window.
    const Time limit_end = job.held ? job.ended : run.limit_end;
    // Limits are set in minutes. A job that Slurm has started anew ends later without that.
    const bool was_raised =
        limit_end > after(run.limit_end, 30s + std::max(0s, job.started.value_or(run.since) - run.since));
    const bool link_over = !run.chain.empty() && pass.timers.reached_or_set(run.chain.front().span.end);
    const bool bill_due =
        run.chain.empty() && !run.best_effort &&
        pass.timers.reached_or_set(std::max(run.guarantee, run.overstay_billed) + overstay_billing_step) &&
        pass.now < run.limit_end && !run.cause();
    if (link_over || bill_due || limit_end != run.limit_end || job.allocation != run.placement) {
        pass.change(run, [&](Run& edited) {
            edited.limit_end = limit_end;
            if (const int gpus = total_of(gpus_of(job.allocation)); gpus > 0 && gpus < total_of(edited.gpus))
                shrink_to(pass, edited, job.allocation);
            edited.placement = job.allocation;
            advance_chain(pass, edited, pass.now);
            if (bill_due)
                bill_overstay(pass, edited, pass.now);
        });
    }
    if (was_raised)
        follow_raised_limit(pass, run);
}

// A GPU job that gpuresv did not start: it ran before the installation, or the ledger was restored from a backup.
// If the ledger has closed its run, a slurmctld that was killed has forgotten something: the job's end, and then it
// owes nothing more, or that it was held again, and then it has started since and owes its lease.
void take_over(Pass& pass, const Job& job, bool was_closed, Time last_seen) {
    const auto& person = pass.people(job.user);
    Run run{.job = job.id,
            .attempt = job.attempt,
            .leader = job.leader,
            .since = job.started.value_or(pass.now),
            .limit_end = job.ended,
            .placement = job.allocation,
            .gpus = gpus_of(job.allocation),
            .payer = {pass.config.workspace_of(job.state->request), job.user, person.name},
            .guarantee = pass.now};
    run.start();
    run.exclusive_user = job.tenant.kind == Tenant::Kind::exclusive_job;
    if (job.preemptable_from < never)
        run.preemptable_from = job.preemptable_from;
    const auto until = job.grant()->guarantee;
    take_options(run, job.state->request, !until);
    const bool owes_lease = was_closed && run.since > last_seen && until > pass.now &&
                            pass.backend.may_change_leases() && !pass.ledger.find(job.grant()->reservation);
    if (was_closed && !owes_lease)
        run.overstay_billed = run.limit_end;
    pass.change(pass.add(std::move(run)), [&](Run& added) {
        if (owes_lease)
            append_lease(pass, added, draft_lease(pass, added, {added.since, *until}));
        else if (until)
            add_free_lease(pass, added, *until);
        else
            add_admission(pass, added);
    });
}

void end_expired_bookings(Pass& pass) {
    for (const auto* booking : pass.watch_near_bookings()) {
        // A job that is still starting keeps its booking live.
        if (pass.timers.reached_or_set(booking->span.end) && !pass.has_runs(*booking))
            pass.change(*booking, [&](Reservation& over) {
                end_reservation(pass.ledger, over.id, Reservation::State::ended, {pass.now, "refund"}, pass.zone());
            });
    }
}

} // namespace

std::set<RunId> track_runs(Pass& pass, StartFailures& failures, Time last_seen) {
    std::set<RunId> lost_stops;
    for (const auto* run : pass.all_runs()) {
        if (!run->running() || finish_if_over(pass, failures, *run, last_seen))
            continue;
        const auto& job = *pass.job(run->job);
        if (take_back_lost_news(pass, *run, job))
            lost_stops.insert(run->id);
        honour_lost_guarantee(pass, *run, job);
        keep_current(pass, *run, job);
    }
    const RunId latest{pass.ledger.counters().run};
    for (const auto& job : pass.seen.jobs)
        if (job.phase == Job::Phase::running && pass.is_gated(job) && job.grant() &&
            total_of(gpus_of(job.allocation)) > 0 && !pass.run_of(job.id))
            take_over(pass, job, job.grant()->run != RunId::none && job.grant()->run <= latest, last_seen);
    end_expired_bookings(pass);
    return lost_stops;
}

} // namespace gpuresv
