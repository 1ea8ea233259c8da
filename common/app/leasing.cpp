#include "common/app/leasing.h"

#include "common/app/errands.h"
#include "common/app/waits.h"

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
const Ask& ask_for(const Pass& pass, const Job& job, const JobId& id, const Terms& terms) {
    auto& app = pass.memory.app;
    auto& ask = app.asks.try_emplace(id, Ask{.job = id, .since = pass.now, .wanted = false}).first->second;
    if (!std::exchange(ask.wanted, true)) {
        ask.key = fmt::format("{}-{}-{}-{}", id.text(), job.attempt, to_unix(job.state->since), app.rows_taken[id]);
        ask.terms = terms;
        ask.job_waits_since = job.state->since;
    }
    return ask;
}

bool holds(Pass& pass, const Job& job, const Run& run, Duration length) {
    const auto terms = terms_of(run, length);
    if (const auto held = pass.memory.app.held.find(run.job);
        held != pass.memory.app.held.end() && held->second.terms == terms)
        return held->second.wanted = true;
    await_answer(pass, job, ask_for(pass, job, run.job, terms).since);
    return false;
}

void file_denial(Pass& pass, const Terms& terms, const Refusal& refusal) {
    auto& denial = pass.memory.app.denials.try_emplace(terms, Denial{refusal}).first->second;
    const auto poll = pass.config.app->poll;
    denial.refusal = refusal;
    denial.retry.lengthen(pass.now, poll);
    if (const Time known = refusal.retryable ? refusal.not_before.value_or(pass.now) : never; known > pass.now)
        denial.retry.until = std::min(known, pass.now + poll * polls_before_retry);
}

void adopt_lease(Pass& pass, const Run& provisional) {
    const auto granted = pass.memory.app.held.extract(provisional.job).mapped().lease;
    pass.change(provisional, [&](Run& run) {
        auto lease = *pass.books.find(run.reservation());
        pass.books.forget(lease.id);
        lease.id = (run.best_effort ? run.last : run.chain.front().reservation) = granted.id;
        lease.app_cost = granted.app_cost;
        // The app may give the GPUs to a booking from the lease's last second on.
        if (run.chain.size() == 1)
            run.guarantee = run.chain.front().span.end = lease.span.end = std::min(lease.span.end, granted.span.end);
        pass.books.add(std::move(lease));
    });
}

void tidy_up(Pass& pass) {
    auto& app = pass.memory.app;
    std::erase_if(app.asks, [](const auto& entry) { return !entry.second.wanted; });
    std::erase_if(app.held, [&](const auto& entry) {
        const bool unused = !entry.second.wanted || pass.due(entry.second.since + longest_hold);
        if (unused)
            give_back(pass, entry.second.lease);
        return unused;
    });
    std::erase_if(app.denials, [&](const auto& entry) {
        return pass.due(entry.second.retry.until + 1s) && !entry.second.retried && app.problem().empty();
    });
    for (const auto& [terms, denial] : app.denials)
        pass.due(denial.retry.until);
    std::erase_if(app.rows_taken, [&](const auto& entry) { return !pass.knows_job(entry.first.number); });
    std::erase_if(app.checked_jobs, [&](std::uint32_t number) { return !pass.knows_job(number); });
    std::erase_if(app.new_jobs, [&](const auto& entry) { return !pass.knows_job(entry.first); });
}

} // namespace

bool serves(const Reservation& lease, const Terms& terms, Time now) {
    return lease.state == Reservation::State::live && lease.gpus == GpuCounts{{terms.gpu_class, terms.gpus}} &&
           lease.payer.workspace == terms.workspace &&
           (terms.length == 0s ? lease.kind == Reservation::Kind::best_effort
                               : lease.span.end + longest_delay >= now + terms.length);
}

void take_answers(Pass& pass) {
    auto& app = pass.memory.app;
    for (auto& [ask, lease, refusal] : std::exchange(app.answers, {})) {
        if (refusal)
            file_denial(pass, ask.terms, *refusal);
        if (!lease)
            continue;
        ++app.rows_taken[ask.job];
        lease->job = ask.job;
        if (!refusal && serves(*lease, ask.terms, pass.now) && !app.held.contains(ask.job)) {
            app.denials.erase(ask.terms);
            app.held[ask.job] = {*lease, ask.terms, pass.now};
        } else if (lease->state == Reservation::State::live && !pass.books.find(lease->id)) {
            give_back(pass, *lease);
        }
    }
    for (auto& [job, ask] : app.asks)
        ask.wanted = false;
    for (auto& [job, held] : app.held)
        held.wanted = false;
    for (auto& [terms, denial] : app.denials)
        denial.retried = false;
}

std::optional<Refusal> refusal_of(const Pass& pass, const Waiting& job, const Option& option, const Slots& slots) {
    auto& app = pass.memory.app;
    if (!app.problem().empty())
        return outage(app.problem());
    const auto run = draft_run(pass, job, option, slots);
    if (run.gpus.size() != 1)
        return denied("several_classes", "The reservation app leases GPUs of one class at a time. Ask for one class.");
    const auto terms = terms_of(run, lease_length(pass, job, option));
    const auto found = app.denials.find(terms);
    if (const auto held = app.held.find(run.job);
        found == app.denials.end() || (held != app.held.end() && held->second.terms == terms))
        return std::nullopt;
    auto& denial = found->second;
    if (denial.retry.until <= pass.now && !std::exchange(denial.retried, true))
        ask_for(pass, *job.job, run.job, terms);
    return denial.refusal;
}

bool has_granted(Pass& pass, const Waiting& job, const Opening& opening) {
    return !pass.config.app || holds(pass, *job.job, draft_run(pass, job, *opening.option, opening.slots),
                                     lease_length(pass, job, *opening.option));
}

void confirm_leases(Pass& pass) {
    // The components of a heterogeneous job stand or fall together.
    std::map<std::pair<std::uint32_t, RunId>, std::vector<const Run*>> gangs;
    for (const auto& [id, release] : pass.releases) {
        const auto* run = pass.books.find(id);
        gangs[{run->leader, run->leader == 0 ? id : RunId::none}].push_back(run);
    }
    const auto is_leased = [](const Run* run) { return run->best_effort || run->chain.front().is_lease(); };
    for (const auto& [key, runs] : gangs) {
        const auto lacking = std::count_if(runs.begin(), runs.end(), [&](const Run* run) {
            const auto& release = pass.releases.at(run->id);
            return is_leased(run) && !holds(pass, *release.job, *run, release.lease_length);
        });
        for (const auto* run : runs) {
            if (lacking > 0) {
                await_answer(pass, *pass.releases.at(run->id).job, pass.now);
                abandon(pass, *run);
            } else if (is_leased(run)) {
                adopt_lease(pass, *run);
            }
        }
    }
    tidy_up(pass);
}

} // namespace gpuresv::app
