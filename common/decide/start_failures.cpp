#include "common/decide/start_failures.h"

#include <fmt/core.h>

namespace gpuresv {
namespace {

constexpr Duration longest_backoff = 2min;
// After this a job is planned for again, in case its limit was raised while the cluster was too full to try it.
constexpr Duration failure_lifetime = 1h;

// Jobs that are alike meet the same limits, so that a thousand of them are not all tried in turn.
std::string key_of(const Job& job) {
    const auto& request = job.state->request;
    return fmt::format("{} {} {} {} {} {} {} {} {} {} {} {}", job.user, job.limits, request.partition,
                       request.gres.per_job, request.gres.per_node, request.gres.per_task, request.min_nodes,
                       request.cpus, request.memory_per_node.value_or(request.memory_per_cpu),
                       request.time_limit.value_or(0s).count(), request.nodelist.text, job.state->revision);
}

// What Slurm finds wrong with a request may lie in an option that gpuresv does not read, so it holds for that job
// alone.
std::string own_key_of(const Job& job) { return fmt::format("{} {}", job.id.text(), job.state->revision); }

} // namespace

Reason blocked_by_slurm(const std::string& word) {
    const auto slurm = explain_slurm_reason(word);
    // Other nodes are tried after BadConstraints, and a refusal in a whole sentence is no word of Slurm's.
    const bool is_limit = slurm.is_limit && word != "BadConstraints" && word.find(' ') == std::string::npos;
    return {Code::BlockedBySlurm,
            fmt::format("{} ({})", slurm.cause, word),
            fmt::format("Slurm does not start this job ({}): {}. {} It holds no GPUs and pays nothing meanwhile.", word,
                        slurm.cause, slurm.advice),
            slurm.waiting_helps,
            std::nullopt,
            is_limit ? word : ""};
}

void StartFailures::note(const Pass& pass, const Job& job, const std::string& column) {
    const auto word = slurm_reason_word(column);
    const bool is_limit = explain_slurm_reason(word).is_limit;
    auto& failure = failures_[word == "BadConstraints" ? own_key_of(job) : key_of(job)];
    if (failure.since == pass.now)
        return;
    failure = {.reason = blocked_by_slurm(word),
               .is_limit = is_limit,
               .user = job.user,
               .account = job.account,
               .since = pass.now,
               .backoff = std::clamp<Duration>(failure.backoff * 2, is_limit ? 5s : 1s, longest_backoff),
               .nodes = std::move(failure.nodes)};
    if (const auto* run = pass.run_of(job.id))
        for (const auto& share : run->placement)
            failure.nodes.insert(share.node);
}

void StartFailures::await_forgotten_start(const Job& job, Time now) {
    // No user or account is recorded, because the end of their jobs would clear this failure.
    failures_[own_key_of(job)] = {
        .reason = blocked_by_slurm("Cleaning"), .user = Uid{UINT32_MAX}, .since = now, .backoff = 8s};
}

const StartFailure* StartFailures::of(const Job& job) const {
    if (failures_.empty())
        return nullptr;
    auto found = failures_.find(own_key_of(job));
    if (found == failures_.end())
        found = failures_.find(key_of(job));
    return found == failures_.end() ? nullptr : &found->second;
}

void StartFailures::lift(const Job& ended) {
    std::erase_if(failures_, [&](const auto& entry) {
        const auto& failure = entry.second;
        return failure.user == ended.user || (!ended.account.empty() && failure.account == ended.account);
    });
}

void StartFailures::forget_old(Timers& timers) {
    std::erase_if(failures_,
                  [&](const auto& entry) { return timers.reached_or_set(entry.second.since + failure_lifetime); });
}

} // namespace gpuresv
