#include "common/policy/queue_order.h"

namespace gpuresv {

QueueRank queue_rank(QueueOrder order, const QueuedJob& job) {
    const double share_used = job.fair_share ? -*job.fair_share : job.usage;
    // An array goes to the back each time that one of its tasks starts, but a requeued task keeps its age.
    return {order == QueueOrder::fairshare ? share_used : 0,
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

} // namespace gpuresv
