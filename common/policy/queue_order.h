// The order in which waiting jobs are given leases.
#pragma once

#include "common/model/ledger_cache.h"
#include "common/model/world.h"

namespace gpuresv {

// When an array last had a task start, and a number that orders those of the same second.
using Turn = std::pair<Time, std::uint64_t>;

struct QueuedJob {
    // When it joined the queue.
    Time since;
    bool requeued = false;
    // Nothing unless it is an array of which a task has started.
    std::optional<Turn> last_turn;
    // Slurm's fair-share factor for its owner and account, where Slurm has one. Otherwise `recent_usage` counts.
    std::optional<double> fair_share;
    double usage = 0;
    // The highest of its partitions' PriorityTier.
    int tier = 0;
    int nice = 0;
    // Slurm's own figure, which has its nice value in it, and the one that an operator has set. Each is 0 if there is
    // none.
    std::uint32_t priority = 0;
    std::uint32_t set_priority = 0;
};

inline Time joined_queue(const Job& job) { return job.state ? job.state->since : job.submitted; }

// The lowest rank goes first.
using QueueRank = std::tuple<int, std::int64_t, int, double, Turn>;
QueueRank queue_rank(QueueOrder order, const QueuedJob& job);

// In SU, what a user has spent in the last two weeks, with each day counting less than the one after it.
double recent_usage(const LedgerCache& ledger, const Config& config, Uid user, Time now);

// Ranks the jobs that wait at one moment: gated ones, and those that are a `cpu_job`.
class QueueRanks {
public:
    QueueRanks(const World& world, const LedgerCache& ledger);

    QueueRank of(const Job& job);
    // A job that has just been given a lease at that price counts against its owner and its array.
    void count_start(const Job& job, Su price);

private:
    double& usage_of(Uid user);
    int tier_of(const std::string& partitions);

    const World& world_;
    const LedgerCache& ledger_;
    // By array.
    std::map<std::uint32_t, Turn> turns_;
    std::uint64_t latest_turn_ = UINT32_MAX;
    std::map<Uid, double> usage_;
    // By a job's list of partitions.
    std::map<std::string, int> tiers_;
};

} // namespace gpuresv
