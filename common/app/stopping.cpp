#include "common/app/stopping.h"

namespace gpuresv::app {
namespace {

// The poll is made ahead, so that it does not make a booking late.
constexpr Duration poll_lead = 2s;

bool rests_on_app(const Pass& pass, const Cause& cause) {
    using enum Cause::Kind;
    return pass.config.app && (cause.kind == booking || cause.kind == lease || cause.kind == headroom);
}

} // namespace

bool is_out_for(const Pass& pass, const Cause& cause) {
    return rests_on_app(pass, cause) && !pass.memory.app.problem().empty();
}

bool is_current_for(Pass& pass, const Cause& cause, Time begins) {
    if (!rests_on_app(pass, cause) || !pass.due(begins - poll_lead))
        return true;
    auto& app = pass.memory.app;
    const bool polled = app.polled_at >= begins - poll_lead;
    const bool advised = std::all_of(app.questions.begin(), app.questions.end(),
                                     [](const auto& question) { return question.second.has_value(); });
    if (!polled)
        app.poll_wanted = app.poll_wanted.value_or(pass.now);
    return polled && advised;
}

void consult(Pass& pass, const Victims& victims) {
    if (!pass.config.app || !pass.config.app->chooses_victims || victims.choice.size() <= victims.runs.size())
        return;
    Question question{victims.runs.front()->gpus.front().gpu_class, std::max(1, victims.gpus_lacking)};
    for (const auto& [run, frees, harm] : victims.choice)
        question.candidates.push_back(
            {run->id, run->job, run->payer.user_name, run->reservation(), std::max(1, frees.gpu_total())});
    std::sort(question.candidates.begin(), question.candidates.end());
    pass.memory.app.questions.try_emplace(std::move(question));
}

bool would_stop(const Pass& pass, const Run& run) {
    const auto& questions = pass.memory.app.questions;
    return std::any_of(questions.begin(), questions.end(),
                       [&](const auto& question) { return question.second && question.second->contains(run.id); });
}

void forget_old_questions(Pass& pass) {
    std::erase_if(pass.memory.app.questions, [&](const auto& question) {
        const auto& candidates = question.first.candidates;
        return std::any_of(candidates.begin(), candidates.end(),
                           [&](const Question::Candidate& candidate) { return !pass.books.find(candidate.run); });
    });
}

} // namespace gpuresv::app
