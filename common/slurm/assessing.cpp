#include "common/slurm/assessing.h"

namespace gpuresv::slurm {
namespace {

using Span = Assessing::Clock::duration;

// All jobs are asked about again after this many times as long as that took, but within these bounds.
constexpr int rest_after_asking_all = 200;
constexpr Span shortest_rest = 5s;
constexpr Span longest_rest = 5min;
// After a start or an end, this many jobs are shared out among the users. Each user has at least one.
constexpr std::size_t asked_after_a_change = 250;

bool is_blocked(const Job& job) { return job.state->hold != Hold::none || !job.dependency.empty(); }

} // namespace

Assessments& Assessing::own_assessments() {
    if (assessments_.use_count() > 1)
        assessments_ = std::make_shared<Assessments>(*assessments_);
    return *assessments_;
}

void Assessing::add_first_of_each_user(std::map<Uid, std::vector<const Job*>>& others,
                                       std::vector<const Job*>& chosen) const {
    // A job that names a booking must not be late, whatever its priority.
    const auto place = [&](const Job* job) {
        return std::tuple{job->state->request.booking.empty(), -std::int64_t{assessments_->at(job->record).priority},
                          job->id};
    };
    for (auto& [user, jobs] : others) {
        const auto share = std::min(jobs.size(), std::max<std::size_t>(1, asked_after_a_change / others.size()));
        const auto end = jobs.begin() + static_cast<std::ptrdiff_t>(share);
        std::ranges::partial_sort(jobs, end, {}, place);
        chosen.insert(chosen.end(), jobs.begin(), end);
    }
}

std::vector<Order::Question> Assessing::questions(const Observation& seen, Time wall_clock, Clock::time_point now) {
    const auto& cluster = seen.cluster;
    const bool all = now >= all_due_at_;
    asking_all_since_ = all ? std::optional(now) : std::nullopt;
    ++round_;
    users_who_run_.clear();
    std::vector<std::pair<std::uint32_t, int>> running;
    std::vector<const Job*> chosen;
    std::map<Uid, std::vector<const Job*>> others;
    for (const auto& job :
         cluster.has_priorities || cluster.enforces_limits ? std::span(seen.jobs) : std::span<const Job>{}) {
        if (job.phase == Job::Phase::running || job.completing) {
            running.emplace_back(job.record, job.completing ? -1 : job.attempt);
            users_who_run_.insert(job.user);
        }
        // A job that has been released may start before Slurm is asked.
        if (job.state && job.phase == Job::Phase::pending && !job.held)
            users_who_run_.insert(job.user);
        if (job.phase != Job::Phase::pending || !job.state || !job.held || job.completing)
            continue;
        auto& asked = asked_[job.record];
        asked.last_seen = round_;
        if (asked.attempt != job.attempt || asked.revision != job.state->revision || job.state->stale ||
            job.state->grant || is_blocked(job))
            asked = {job.attempt, job.state->revision, is_blocked(job) ? wall_clock : asked.blocked, false, round_};
        asked.owner = job.user;
        // The plugin has yet to read a stale job's request, and to put back that of a job which it had released.
        if (job.state->stale || job.state->grant || is_blocked(job))
            continue;
        (all || !asked.answered ? chosen : others[job.user]).push_back(&job);
    }
    if (std::exchange(running_, running) != running && cluster.enforces_limits)
        add_first_of_each_user(others, chosen);
    if (std::erase_if(asked_, [&](const auto& entry) { return entry.second.last_seen != round_; }) > 0)
        std::erase_if(own_assessments(), [&](const auto& entry) { return !asked_.contains(entry.first); });

    std::vector<Order::Question> questions;
    for (const auto* job : chosen) {
        // After a requeue, the start time is only the short rest that gpuresv has set.
        const Time begin = job->attempt == 0 ? job->not_before : Time{};
        questions.push_back({job->record, std::max({job->state->since, begin, asked_[job->record].blocked})});
    }
    return questions;
}

void Assessing::on_answer(std::uint32_t record, Assessed assessed) {
    const auto asked = asked_.find(record);
    if (asked == asked_.end())
        return;
    asked->second.answered = true;
    assessed.owner_has_running_jobs = users_who_run_.contains(asked->second.owner);
    if (!holds_on_any_nodes(assessed.limit))
        assessed.limit.clear();
    own_assessments()[record] = std::move(assessed);
}

void Assessing::on_all_answered(Clock::time_point now) {
    if (const auto since = std::exchange(asking_all_since_, std::nullopt))
        all_due_at_ = now + std::clamp((now - *since) * rest_after_asking_all, shortest_rest, longest_rest);
}

bool holds_on_any_nodes(std::string_view limit) {
    const auto has = [&](std::string_view part) { return limit.find(part) != std::string_view::npos; };
    // A limit on nodes counts only those that the owner does not use yet. A minimum may be met once the job has nodes.
    return !has("QOSMin") && !has("PerNode") && (!has("Node") || has("PerJob"));
}

} // namespace gpuresv::slurm
