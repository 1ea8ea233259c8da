// Promise 8: the site's priorities, node weights, limits and partitions hold.
#include "tests/sim/promises.h"

#include <fmt/core.h>

namespace gpuresv::sim {
namespace {

bool is_plain_lease(const Task& task) {
    return task.script.request.booking.empty() && !task.script.request.best_effort;
}

Duration runtime_of(const JobRequest& request) { return request.time_min.value_or(limit_of(request)); }

// Whether `other` could have started wherever the job has.
bool asks_for_no_more(const Script& other, const Script& job) {
    return other.gpu_class == job.gpu_class && other.nodes == job.nodes && other.gpus <= job.gpus &&
           other.cores <= job.cores && other.request.partition == job.request.partition &&
           other.request.account == job.request.account && job.request.time_limit && other.request.time_limit &&
           runtime_of(other.request) <= runtime_of(job.request) && limit_of(other.request) <= limit_of(job.request);
}

} // namespace

void Promises::check_release(const Task& task) const {
    const auto& site = slurm_.site;
    if (!site.cluster.has_priorities)
        return;
    for (const auto& share : slurm_.wanted_by(task))
        require(
            Promise::policy, site.lets_in(task.job.user, site.partition(task.script.request.partition), share.node),
            [&] { return fmt::format("job {} was sent to {}, which it may not use", task.job.id.text(), share.node); });
    // The promise leaves out what bookings, budgets and overstayers change.
    const auto* reservation = ledger_.find(task.job.grant()->reservation);
    if (!reservation || reservation->kind() != Reservation::Kind::lease || reclaimed_for_.contains(task.number()))
        return;
    check_weight(task);
    if (!config_.workspace(task.script.request.account)->member_budget)
        check_order(task);
}

void Promises::check_order(const Task& task) const {
    const auto& partition = slurm_.site.partition(task.script.request.partition);
    const auto nodes = nodes_of(slurm_.wanted_by(task));
    const auto has_run = [&](const JobId& id) {
        return std::ranges::any_of(ledger_.runs(), [&](const auto& entry) { return entry.second.job == id; });
    };
    for (const auto& [id, other] : slurm_.tasks) {
        const auto has_a_booking = [&other = other](const auto& entry) { return entry.second.serves(other); };
        // One that has a run was served in the same pass, and its order has yet to arrive.
        const bool could_start =
            other.waits_for_gpus() && !has_run(id) && other.job.held && !other.job.completing && !other.state->grant &&
            !other.state->stale && other.job.not_before <= slurm_.now && other.script.throttle == 0 &&
            is_plain_lease(other) && slurm_.site.lets_in(other.job.user, partition, nodes.front()) &&
            !slurm_.site.gpu_limits.contains(other.job.user) && !reclaimed_for_.contains(other.number()) &&
            std::none_of(bookings_.begin(), bookings_.end(), has_a_booking);
        require(Promise::policy,
                !could_start || other.script.priority <= task.script.priority ||
                    !asks_for_no_more(other.script, task.script),
                [&, id = id] {
                    return fmt::format("job {} went before job {}, which has a higher priority", task.job.id.text(),
                                       id.text());
                });
    }
}

// Only for a job that competes with nothing, so that any idle node would have done.
void Promises::check_weight(const Task& task) const {
    const auto waits = [&](const auto& entry) {
        return &entry.second != &task && entry.second.job.phase == Job::Phase::pending;
    };
    if (task.script.nodes > 1 || task.script.gpu_class.empty() || task.job.id.task || !bookings_.empty() ||
        !slurm_.seen.windows.empty() || task.job.attempt > 0 || slurm_.site.gpu_limits.contains(task.job.user) ||
        std::ranges::any_of(slurm_.tasks, waits))
        return;
    const auto& site = slurm_.site;
    const auto share = slurm_.wanted_by(task).front();
    const auto& chosen = site.cluster.nodes[site.cluster.find(share.node).value()];
    for (const auto index : site.partition(task.script.request.partition).nodes) {
        const auto& node = site.cluster.nodes[index];
        const bool would_do = node.gpus == chosen.gpus && slurm_.node(node.name).up &&
                              slurm_.in_use(node).is_nothing() && !slurm_.seen.completing.contains(node.name);
        require(Promise::policy, !would_do || node.weight >= chosen.weight, [&] {
            return fmt::format("job {} got {}, though {} idles and has a lower Weight", task.job.id.text(), chosen.name,
                               node.name);
        });
    }
}

void Promises::check_access() const {
    const auto& site = slurm_.site;
    for (const auto& [id, booking] : site.cluster.has_priorities ? bookings_ : decltype(bookings_){}) {
        for (const auto& share : ledger_.find(id)->placement) {
            const auto lets_in = [&, user = booking.user](const Partition& one) {
                return site.lets_in(user, one, share.node);
            };
            require(Promise::policy, std::ranges::any_of(site.cluster.partitions, lets_in), [&, id = id] {
                return fmt::format("booking {} lies on {}, which its owner may not use", id, share.node);
            });
        }
        const auto limit = site.gpu_limits.find(booking.user);
        require(Promise::policy,
                booking.request.team || limit == site.gpu_limits.end() || booking.request.gpus <= limit->second,
                [id = id] { return fmt::format("booking {} is larger than its owner's limit", id); });
    }
}

} // namespace gpuresv::sim
