#include "common/app/backend.h"

#include "common/decide/messages.h"

namespace gpuresv::app {
namespace {

constexpr Duration slow_answer = 3s;
// The poll before a stop is made this much ahead, so that it does not make a booking late.
constexpr Duration poll_lead = 2s;

bool rests_on_app(const Cause& cause) {
    using enum Cause::Kind;
    return cause.kind == booking || cause.kind == lease || cause.kind == headroom;
}

} // namespace

Refusal outage(const std::string& cause) { return unavailable("The reservation app cannot be used: " + cause + '.'); }

std::unique_ptr<LedgerBackend> backend_for(const Config& config, State& state) {
    return config.app ? std::make_unique<Backend>(*config.app, state) : std::make_unique<LedgerBackend>();
}

void Backend::synchronise(Pass& pass) {
    take_answers(pass);
    follow_listings(pass, app_);
    std::erase_if(app_.questions, [&](const auto& question) {
        const auto& candidates = question.first.candidates;
        return std::any_of(candidates.begin(), candidates.end(),
                           [&](const Question::Candidate& candidate) { return !pass.ledger.find(candidate.run); });
    });
}

// The app has the rules, so every name gives a workspace without any.
const Workspace* Backend::workspace(const Config& /*config*/, const std::string& name) {
    return &workspaces_.try_emplace(name, Workspace{.name = name}).first->second;
}

void Backend::await_answer(Pass& pass, const Job& job, Time since) {
    if (const auto& problem = app_.problem(); !problem.empty())
        pass.reasons.explain(job, app_unavailable(pass, outage(problem)));
    else if (pass.timers.reached_or_set(since + slow_answer))
        pass.reasons.explain(job, app_unavailable(pass, outage("it is slow to answer")));
    else
        pass.reasons.keep_reason(job, {Code::WaitingInQueue, "the reservation app is being asked",
                                       "The reservation app is being asked about this job. That takes a moment."});
}

bool Backend::knows_bookings_of(Pass& pass, const Job& job) {
    if (app_.checked_jobs.contains(job.id.number) && is_reachable())
        return true;
    const NewJob unchecked{job.user, pass.people(job.user).name, !job.state->request.booking.empty(), pass.now};
    await_answer(pass, job,
                 is_reachable() ? app_.new_jobs.try_emplace(job.id.number, unchecked).first->second.since : pass.now);
    return false;
}

// A victim may have been extended at the app a moment ago, or the booking that it is to make way for cancelled. So the
// app is polled first.
bool Backend::allows_stop(Pass& pass, const Cause& cause, Time begins) {
    if (!rests_on_app(cause))
        return true;
    if (!is_reachable())
        return false;
    if (!pass.timers.reached_or_set(begins - poll_lead))
        return true;
    const bool polled = app_.polled_at >= begins - poll_lead;
    if (!polled)
        app_.poll_wanted = app_.poll_wanted.value_or(pass.now);
    return polled && std::all_of(app_.questions.begin(), app_.questions.end(),
                                 [](const auto& question) { return question.second.has_value(); });
}

void Backend::explain_delayed_stop(Pass& pass, const Job& job) {
    if (app_.poll_wanted || !is_reachable())
        await_answer(pass, job, app_.poll_wanted.value_or(pass.now));
}

void Backend::consult(const Victims& victims) {
    if (!settings_.chooses_victims || victims.choice.size() <= victims.runs.size())
        return;
    Question question{victims.runs.front()->gpus.front().gpu_class, std::max(1, victims.gpus_lacking)};
    for (const auto& [run, frees, cost, preferred] : victims.choice)
        question.candidates.push_back(
            {run->id, run->job, run->payer.user_name, run->reservation(), std::max(1, frees.gpu_total())});
    std::sort(question.candidates.begin(), question.candidates.end());
    app_.questions.try_emplace(std::move(question));
}

bool Backend::prefers_to_stop(const Run& run) const {
    return std::any_of(app_.questions.begin(), app_.questions.end(),
                       [&](const auto& question) { return question.second && question.second->contains(run.id); });
}

} // namespace gpuresv::app
