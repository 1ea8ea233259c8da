#include "common/app/errands.h"
#include "common/calendar/chain.h"
#include "common/charges/billing.h"
#include "common/decide/admission.h"
#include "common/decide/obstacles.h"
#include "common/decide/run_messages.h"
#include "common/decide/stages.h"

namespace gpuresv {
namespace {

constexpr Duration overstay_billing_step = 1h;

void finish(Pass& pass, const Run& ending, Time time, const Job* job) {
    time = std::clamp(time, std::min(ending.since, pass.now), pass.now);
    // Its own node ends a job under --gpuresv-no-overstay, also while the daemon is down.
    if (!ending.deadline && job && job->state && job->state->ended_attempt == ending.attempt)
        pass.tell(ending, stop_code(ending.cause),
                  stop_message(pass, ending, ending.cause.value_or(Cause{Cause::Kind::own_request}), time));
    app::report_overstay(pass, ending, time);
    pass.change(ending, [&](Run& run) {
        advance_chain(pass, run, time);
        bill_overstay(pass, run, time);
        cut_chain(pass, run, time);
        if (run.best_effort) {
            pass.books.append(Use{Use::Kind::best_effort, run.payer, {run.since, time}, total_of(run.gpus)});
            end_reservation(pass.books, run.last, Reservation::State::ended, {time, "refund"}, pass.zone());
        }
        pass.books.forget(run.id);
    });
    if (job)
        lift_obstacles(pass, *job);
}

// A crash may have lost the order with a warning, a signal or a stop. A warning's notice and a signal's lead then count
// from now. A stop, and an old warning, are decided anew, because whoever waited may be gone.
void take_back_lost_news(Pass& pass, const Run& run, const Job& job) {
    const auto* told = job.grant();
    if (told && run.signalled() && !told->signal_due && told->signal_at != run.signalled())
        pass.change(run, [&](Run& edited) { edited.cause.value().signalled = pass.now; });
    if (!told || told->deadline || !run.warning || run.warning == told->warning)
        return;
    auto warning = *run.warning;
    const bool stands = !run.deadline && pass.now < warning.earliest_stop;
    if (stands && job.interactive)
        pass.decisions.notices.emplace_back(job.record, warning.message);
    if (run.deadline > pass.now)
        pass.lost_stops.insert(run.id);
    pass.change(run, [&](Run& edited) {
        if (stands) {
            if (!edited.best_effort && !edited.no_overstay)
                warning.earliest_stop = std::max(warning.earliest_stop, pass.now + pass.config.notice);
            edited.warning = warning;
            return;
        }
        edited.warning = told->warning;
        edited.deadline.reset();
        if (!edited.evicted() && !told->signal_due)
            edited.cause.reset();
    });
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
    if (told <= std::max(run.guarantee, run.revoked_guarantee) || run.best_effort || run.deadline)
        return;
    pass.change(run, [&](Run& edited) {
        advance_chain(pass, edited, pass.now);
        edited.cause.reset();
        add_free_lease(pass, edited, told);
    });
}

// Slurm shows no end of a requeued attempt. It sets a new time of submission once that is cleared away, but not always.
Time requeued_at(const Pass& pass, const Run& run, const Job& job, Time last_seen) {
    return job.submitted > run.since ? job.submitted : job.completing ? pass.now : last_seen;
}

// A slurmctld that was killed has forgotten that the job started. The lost attempt costs nothing.
void undo_forgotten_start(Pass& pass, const Run& run, const Job& record) {
    // If Slurm remembers the release, it may start the job again first, and then the run goes on.
    if (record.grant())
        return pass.order(record, {.kind = Order::Kind::gate});
    await_forgotten_start(pass, record);
    finish(pass, run, run.since, nullptr);
}

void track_running(Pass& pass, const Run& run, const Job* job, Time last_seen) {
    const auto* record = job ? job : pass.job({run.job.number, {}});
    if (record && record->state && record->phase == Job::Phase::pending && record->attempt == run.attempt &&
        (job || contains(record->next_tasks, run.job.task.value_or(0))))
        return undo_forgotten_start(pass, run, *record);
    // A job without a state has been dismissed, and is taken over anew.
    if (!job || job->user != run.payer.user || !job->state)
        return finish(pass, run, last_seen, nullptr);
    if (job->attempt != run.attempt)
        return finish(pass, run, requeued_at(pass, run, *job, last_seen), job);
    if (job->phase != Job::Phase::running)
        return finish(pass, run, job->ended, job);

    take_back_lost_news(pass, run, *job);
    honour_lost_guarantee(pass, run, *job);
    // Until the first update, the limit may be one that was cut to get the job started before a window.
    const Time limit_end = job->held ? job->ended : run.limit_end;
    const bool link_over = !run.chain.empty() && pass.due(run.chain.front().span.end);
    const bool bill_due = run.chain.empty() && !run.best_effort &&
                          pass.due(std::max(run.guarantee, run.overstay_billed) + overstay_billing_step) &&
                          pass.now < run.limit_end && !run.cause;
    if (link_over || bill_due || limit_end != run.limit_end || job->allocation != run.placement) {
        pass.change(run, [&](Run& edited) {
            edited.limit_end = limit_end;
            if (const int gpus = total_of(gpus_of(job->allocation)); gpus > 0 && gpus < total_of(edited.gpus))
                shrink_to(pass, edited, job->allocation);
            edited.placement = job->allocation;
            advance_chain(pass, edited, pass.now);
            if (bill_due)
                bill_overstay(pass, edited, pass.now);
        });
    }
}

// A GPU job that gpuresv did not start: it ran before the installation, or the ledger was restored from a backup.
// If the ledger has closed its run, a slurmctld that was killed has forgotten something: the job's end, and then it
// owes nothing more, or that it was held again, and then it has started since and owes its lease.
void take_over(Pass& pass, const Job& job, bool was_closed, Time last_seen) {
    const auto& person = pass.people(job.user);
    Run run{.job = job.id,
            .attempt = job.attempt,
            .leader = job.leader,
            .phase = Run::Phase::running,
            .since = job.started.value_or(pass.now),
            .limit_end = job.ended,
            .placement = job.allocation,
            .gpus = gpus_of(job.allocation),
            .payer = {pass.config.workspace_of(job.state->request.account), job.user, person.name},
            .guarantee = pass.now};
    const auto until = job.grant()->guarantee;
    take_options(run, job.state->request, !until);
    const bool owes_lease = was_closed && run.since > last_seen && until > pass.now && !pass.config.app &&
                            !pass.books.find(job.grant()->reservation);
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
    for (const auto* booking : pass.near_bookings()) {
        // A job that is still starting keeps its booking on the books.
        if (pass.due(booking->span.end) && !pass.has_runs(*booking))
            pass.change(*booking, [&](Reservation& over) {
                end_reservation(pass.books, over.id, Reservation::State::ended, {pass.now, "refund"}, pass.zone());
            });
    }
}

} // namespace

void track_runs(Pass& pass, Time last_seen) {
    for (const auto* run : pass.all_runs())
        if (run->running())
            track_running(pass, *run, pass.job(run->job), last_seen);
    const RunId latest{pass.books.counters().run};
    for (const auto& job : pass.seen.jobs)
        if (job.phase == Job::Phase::running && job.grant() && total_of(gpus_of(job.allocation)) > 0 &&
            !pass.run_of(job.id))
            take_over(pass, job, job.grant()->run != RunId::none && job.grant()->run <= latest, last_seen);
    end_expired_bookings(pass);
}

} // namespace gpuresv
