#include "common/decide/obstacles.h"

#include "common/reasons/slurm_reasons.h"

#include <fmt/core.h>

namespace gpuresv {
namespace {

constexpr Duration longest_backoff = 2min;
// After this a job is planned for again, in case its limit was raised while the cluster was too full to try it.
constexpr Duration obstacle_lifetime = 1h;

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
    return {Code::BlockedBySlurm, fmt::format("{} ({})", slurm.cause, word),
            fmt::format("Slurm does not start this job ({}): {}. {} It holds no GPUs and pays nothing meanwhile.", word,
                        slurm.cause, slurm.advice),
            slurm.waiting_helps};
}

void note_obstacle(Pass& pass, const Job& job, const std::string& column) {
    const auto word = slurm_reason_word(column);
    const bool is_limit = explain_slurm_reason(word).is_limit;
    auto& obstacle = pass.memory.obstacles[word == "BadConstraints" ? own_key_of(job) : key_of(job)];
    if (obstacle.since == pass.now)
        return;
    obstacle = {.reason = blocked_by_slurm(word),
                .is_limit = is_limit,
                .user = job.user,
                .account = job.account,
                .since = pass.now,
                .backoff = std::clamp<Duration>(obstacle.backoff * 2, is_limit ? 5s : 1s, longest_backoff),
                .nodes = std::move(obstacle.nodes)};
    if (const auto* run = pass.run_of(job.id))
        for (const auto& share : run->placement)
            obstacle.nodes.insert(share.node);
}

void await_forgotten_start(Pass& pass, const Job& job) {
    // Of nobody, so that no job's end lifts it.
    pass.memory.obstacles[own_key_of(job)] = {
        .reason = blocked_by_slurm("Cleaning"), .user = Uid{UINT32_MAX}, .since = pass.now, .backoff = 8s};
}

const Obstacle* obstacle_of(const Pass& pass, const Job& job) {
    if (pass.memory.obstacles.empty())
        return nullptr;
    auto found = pass.memory.obstacles.find(own_key_of(job));
    if (found == pass.memory.obstacles.end())
        found = pass.memory.obstacles.find(key_of(job));
    return found == pass.memory.obstacles.end() ? nullptr : &found->second;
}

void lift_obstacles(Pass& pass, const Job& ended) {
    std::erase_if(pass.memory.obstacles, [&](const auto& entry) {
        const auto& obstacle = entry.second;
        return obstacle.user == ended.user || (!ended.account.empty() && obstacle.account == ended.account);
    });
}

void forget_old_obstacles(Pass& pass) {
    std::erase_if(pass.memory.obstacles,
                  [&](const auto& entry) { return pass.due(entry.second.since + obstacle_lifetime); });
}

} // namespace gpuresv
