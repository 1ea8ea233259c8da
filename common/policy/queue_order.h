// The order in which waiting jobs are given leases.
#pragma once

#include "common/model/ledger_cache.h"

namespace gpuresv {

// When an array last had a task start, and a number that orders those of the same second.
using Turn = std::pair<Time, std::uint64_t>;

struct QueuedJob {
    // When it was first submitted.
    Time since;
    bool requeued = false;
    // Nothing unless it is an array of which a task has started.
    std::optional<Turn> last_turn;
    // Slurm's fair-share factor for its owner and account, where Slurm has one. Otherwise `recent_usage` counts.
    std::optional<double> fair_share;
    double usage = 0;
};

// The lowest rank goes first.
using QueueRank = std::pair<double, Turn>;
QueueRank queue_rank(QueueOrder order, const QueuedJob& job);

// In SU, what a user has spent in the last two weeks, with each day counting less than the one after it.
double recent_usage(const LedgerCache& ledger, const Config& config, Uid user, Time now);

} // namespace gpuresv
