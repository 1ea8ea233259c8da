// Leases from a reservation app.
#include "common/app/backend.h"

#include <fmt/core.h>

namespace gpuresv::app {
namespace {

// The protocol has none shorter.
constexpr Duration shortest_lease = 60s;
// The app charges for a lease that is held for a job, as for one component while another's answer is awaited.
constexpr Duration longest_hold = 10s;
// An administrator may lift what waiting alone does not, so such a denial is put to the test after so many polls.
constexpr int polls_before_retry = 10;

Terms terms_of(const Run& run, Duration length) {
    return {run.payer.user,      run.payer.user_name,
            run.payer.workspace, run.gpus.front().gpu_class,
            total_of(run.gpus),  run.best_effort ? 0s : std::max(length, shortest_lease)};
}

// A job has one ask at a time, and the first of a pass counts.
const Ask& ask_for(const Pass& pass, State& app, const Job& job, const JobId& id, const Terms& terms) {
    auto& ask = app.asks.try_emplace(id, Ask{.job = id, .since = pass.now, .wanted = false}).first->second;
    if (!std::exchange(ask.wanted, true)) {
        ask.key = fmt::format("{}-{}-{}-{}", id.text(), job.attempt, to_unix(job.state->since), app.rows_taken[id]);
        ask.terms = terms;
        ask.job_waits_since = job.state->since;
    }
    return ask;
}

void file_denial(Pass& pass, State& app, const Terms& terms, const Refusal& refusal) {
    auto& denial = app.denials.try_emplace(terms, Denial{refusal}).first->second;
    const auto poll = pass.config.app->poll;
    denial.refusal = refusal;
    denial.retry.lengthen(pass.now, poll);
    if (const Time known = refusal.retryable ? refusal.not_before.value_or(pass.now) : never; known > pass.now)
        denial.retry.until = std::min(known, pass.now + poll * polls_before_retry);
}

void adopt_lease(Pass& pass, State& app, const Run& provisional) {
    const auto granted = app.held.extract(provisional.job).mapped().lease;
    pass.change(provisional, [&](Run& run) {
        auto lease = *pass.ledger.find(run.reservation());
        pass.ledger.forget(lease.id);
        lease.id = (run.best_effort ? run.last : run.chain.front().reservation) = granted.id;
        lease.app_cost = granted.app_cost;
        // The app may give the GPUs to a booking from the lease's last second on.
        if (run.chain.size() == 1)
            run.guarantee = run.chain.front().span.end = lease.span.end = std::min(lease.span.end, granted.span.end);
        pass.ledger.add(std::move(lease));
    });
}

void tidy_up(Pass& pass, State& app) {
    std::erase_if(app.asks, [](const auto& entry) { return !entry.second.wanted; });
    std::erase_if(app.held, [&](const auto& entry) {
        const bool unused = !entry.second.wanted || pass.timers.reached_or_set(entry.second.since + longest_hold);
        if (unused)
            give_back(pass, app, entry.second.lease);
        return unused;
    });
    std::erase_if(app.denials, [&](const auto& entry) {
        return pass.timers.reached_or_set(entry.second.retry.until + 1s) && !entry.second.retried &&
               app.problem().empty();
    });
    for (const auto& [terms, denial] : app.denials)
        pass.timers.set(denial.retry.until);
    std::erase_if(app.rows_taken, [&](const auto& entry) { return !pass.knows_job(entry.first.number); });
    std::erase_if(app.checked_jobs, [&](std::uint32_t number) { return !pass.knows_job(number); });
    std::erase_if(app.new_jobs, [&](const auto& entry) { return !pass.knows_job(entry.first); });
}

} // namespace

bool serves(const Reservation& lease, const Terms& terms, Time now) {
    return lease.state == Reservation::State::live && lease.gpus == GpuCounts{{terms.gpu_class, terms.gpus}} &&
           lease.payer.workspace == terms.workspace &&
           (terms.length == 0s ? lease.kind() == Reservation::Kind::best_effort
                               : lease.span.end + longest_delay >= now + terms.length);
}

void Backend::take_answers(Pass& pass) {
    for (auto& [ask, lease, refusal] : std::exchange(app_.answers, {})) {
        if (refusal)
            file_denial(pass, app_, ask.terms, *refusal);
        if (!lease)
            continue;
        ++app_.rows_taken[ask.job];
        if (!lease->is_booking())
            lease->edit_holder().job = ask.job;
        if (!refusal && serves(*lease, ask.terms, pass.now) && !app_.held.contains(ask.job)) {
            app_.denials.erase(ask.terms);
            app_.held[ask.job] = {*lease, ask.terms, pass.now};
        } else if (lease->state == Reservation::State::live && !pass.ledger.find(lease->id)) {
            give_back(pass, app_, *lease);
        }
    }
    for (auto& [job, ask] : app_.asks)
        ask.wanted = false;
    for (auto& [job, held] : app_.held)
        held.wanted = false;
    for (auto& [terms, denial] : app_.denials)
        denial.retried = false;
}

std::optional<Refusal> Backend::check_lease(const Pass& pass, const LeaseRequest& request, Interval /*span*/) {
    const auto& [job, run, length] = request;
    if (!app_.problem().empty())
        return outage(app_.problem());
    if (run.gpus.size() != 1)
        return denied("several_classes", "The reservation app leases GPUs of one class at a time. Ask for one class.");
    const auto terms = terms_of(run, length);
    const auto found = app_.denials.find(terms);
    if (const auto held = app_.held.find(run.job);
        found == app_.denials.end() || (held != app_.held.end() && held->second.terms == terms))
        return std::nullopt;
    auto& denial = found->second;
    if (denial.retry.until <= pass.now && !std::exchange(denial.retried, true))
        ask_for(pass, app_, job, run.job, terms);
    return denial.refusal;
}

bool Backend::has_granted(Pass& pass, const LeaseRequest& request) {
    const auto terms = terms_of(request.run, request.length);
    if (const auto held = app_.held.find(request.run.job); held != app_.held.end() && held->second.terms == terms)
        return held->second.wanted = true;
    await_answer(pass, request.job, ask_for(pass, app_, request.job, request.run.job, terms).since);
    return false;
}

void Backend::confirm_leases(Admission& admission) {
    auto& pass = admission.pass;
    // The components of a heterogeneous job stand or fall together.
    std::map<std::pair<std::uint32_t, RunId>, std::vector<const Run*>> jobs;
    for (const auto& [id, release] : admission.releases()) {
        const auto* run = pass.ledger.find(id);
        jobs[{run->leader, run->leader == 0 ? id : RunId::none}].push_back(run);
    }
    const auto is_leased = [](const Run* run) { return run->best_effort || run->chain.front().is_lease(); };
    for (const auto& [key, runs] : jobs) {
        const auto lacking = std::count_if(runs.begin(), runs.end(), [&](const Run* run) {
            const auto& release = admission.releases().at(run->id);
            return is_leased(run) && !has_granted(pass, {*release.job, *run, release.lease_length});
        });
        for (const auto* run : runs) {
            if (lacking > 0) {
                await_answer(pass, *admission.releases().at(run->id).job, pass.now);
                admission.abandon(*run);
            } else if (is_leased(run)) {
                adopt_lease(pass, app_, *run);
            }
        }
    }
    tidy_up(pass, app_);
}

} // namespace gpuresv::app
