#include "common/policy/queue_order.h"

namespace gpuresv {

QueueRank queue_rank(QueueOrder order, const QueuedJob& job) {
    if (order == QueueOrder::priority && job.priority != 0)
        return {
            -job.tier, -std::int64_t{job.set_priority != 0 ? job.set_priority : job.priority}, 0, 0, {job.since, 0}};
    // The other jobs have no figure to compare with. So the lowest priority means last, and any other means first.
    const std::int64_t moved = job.set_priority == 1 ? 1 : -std::int64_t{job.set_priority};
    const double share_used = job.fair_share ? -*job.fair_share : job.usage;
    // An array goes to the back each time that one of its tasks starts, but a requeued task keeps its age.
    return {-job.tier, moved, job.nice, order == QueueOrder::fairshare ? share_used : 0,
            job.last_turn && !job.requeued ? *job.last_turn : Turn{job.since, 0}};
}

double recent_usage(const LedgerCache& ledger, const Config& config, Uid user, Time now) {
    constexpr int days = 14;
    double usage = 0;
    for (const auto& workspace : config.workspace_names()) {
        for (int age = 0; age < days; ++age) {
            const Interval day{now - 24h * (age + 1), now - 24h * age + (age == 0 ? 1s : 0s)};
            usage += to_number(ledger.spent({workspace, user}, day)) * (days - age) / days;
        }
    }
    return usage;
}

QueueRanks::QueueRanks(const World& world, const LedgerCache& ledger) : world_(world), ledger_(ledger) {
    for (const auto& job : world.seen.jobs)
        if (job.id.task && job.started)
            turns_[job.id.number] = std::max(turns_[job.id.number], Turn{*job.started, job.record});
}

double& QueueRanks::usage_of(Uid user) {
    const auto [usage, is_new] = usage_.try_emplace(user);
    if (is_new)
        usage->second = recent_usage(ledger_, world_.config, user, world_.now);
    return usage->second;
}

int QueueRanks::tier_of(const std::string& partitions) {
    const auto [tier, is_new] = tiers_.try_emplace(partitions);
    if (is_new)
        for (const auto* partition : world_.cluster().managed_partitions(partitions))
            tier->second = std::max(tier->second, partition->priority_tier);
    return tier->second;
}

QueueRank QueueRanks::of(const Job& job) {
    const auto* assessed = world_.assessed(job);
    QueuedJob queued{.since = joined_queue(job),
                     .requeued = job.attempt > 0,
                     .tier = tier_of(job.state ? job.state->request.partition : job.partition),
                     .nice = job.nice,
                     .priority = assessed ? assessed->priority : 0,
                     .set_priority = job.state ? job.state->priority : 0};
    if (job.cpu_job && world_.cluster().has_priorities)
        queued.priority = job.cpu_job->priority;
    if (const auto turn = turns_.find(job.id.number); turn != turns_.end())
        queued.last_turn = turn->second;
    if (world_.queue_order() == QueueOrder::fairshare) {
        const auto& shares = world_.people(job.user).accounts;
        if (const auto share = shares.find(job.account); share != shares.end())
            queued.fair_share = share->second;
        else
            queued.usage = usage_of(job.user);
    }
    return queue_rank(world_.queue_order(), queued);
}

void QueueRanks::count_start(const Job& job, Su price) {
    if (world_.queue_order() == QueueOrder::fairshare)
        usage_of(job.user) += to_number(price);
    if (job.id.task || !job.next_tasks.empty())
        turns_[job.id.number] = {world_.now, ++latest_turn_};
}

} // namespace gpuresv
