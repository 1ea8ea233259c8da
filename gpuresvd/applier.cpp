#include "gpuresvd/applier.h"

#include "common/slurm/job_calls.h"
#include "common/slurm/library.h"
#include "common/slurm/reservations.h"

#include <slurm/slurm_errno.h>

namespace gpuresv {
namespace {

constexpr Duration fence_retry = 10s;
// A long queue's reasons are written for at least this long before a waiting pass goes first.
constexpr auto explaining_slice = 50ms;

// Returns Slurm's error, or "".
std::string attempt(const std::function<void()>& call) {
    try {
        call();
        return "";
    } catch (const slurm::Error& error) {
        return error.what();
    }
}

void create_guards(const Decisions& decisions, const Observation& seen, Applied& applied) {
    for (const auto user : decisions.guards)
        if (const auto name = guard_name(user); !contains(seen.guards, name))
            applied.problems["fences"] += attempt([&] { slurm::create_guard(name, user, current_time()); });
}

void delete_guards(const Decisions& decisions, const Observation& seen) {
    for (const auto& name : seen.guards)
        if (std::none_of(decisions.guards.begin(), decisions.guards.end(),
                         [&](Uid user) { return guard_name(user) == name; }))
            attempt([&] { slurm::delete_reservation(name); });
}

} // namespace

// New ones first, so that no cores are ever without one.
void Applier::renew_fences(const std::vector<Fence>& wanted, const Observation& seen, Applied& applied) {
    const Time now = current_time();
    std::multimap<std::string, const Fence*> unwanted;
    for (const auto& fence : seen.fences)
        unwanted.emplace(fence.node, &fence);
    // Returns the name of an existing fence of the same width that passes the test, and keeps it from being deleted.
    const auto keep = [&](const Fence& fence, const auto& suits) {
        for (auto [old, last] = unwanted.equal_range(fence.node); old != last; ++old)
            if (old->second->cores == fence.cores && suits(old->second->span))
                return unwanted.extract(old).mapped()->name;
        return std::string();
    };
    std::erase_if(refused_fences_, [&](const auto& refused) { return refused.second.first <= now; });
    for (const auto& fence : wanted) {
        if (!keep(fence, [&](Interval span) { return span.from(now) == fence.span.from(now); }).empty() ||
            refused_fences_.contains(fence.node) || fence.span.end <= now + 1s)
            continue;
        const auto staged = keep(fence, [&](Interval span) { return slurm::is_staged(span, now); });
        if (const auto error = attempt(
                [&] { slurm::move_fence(staged.empty() ? slurm::stage_fence(fence, now) : staged, fence.span); });
            !error.empty())
            refused_fences_[fence.node] = {now + fence_retry, error};
    }
    for (const auto& [node, fence] : unwanted)
        if (!refused_fences_.contains(node) || slurm::is_staged(fence->span, now))
            attempt([&, &name = fence->name] { slurm::delete_reservation(name); });
    if (!refused_fences_.empty())
        applied.problems["fences"] = refused_fences_.begin()->second.second +
                                     ". Bookings on that node go ahead, but other jobs may take their cores.";
}

void Applier::send(const JobOrder& order, Applied& applied) {
    const auto kind = order.order.kind;
    try {
        slurm::send_order(order.job, order.record, order.order);
        applied.follow_up = applied.follow_up || kind != Order::Kind::explain;
        applied.needs_reading = applied.needs_reading || kind == Order::Kind::gate;
        if (order.order.grant && order.record != 0)
            bell_.ring(order.record, order.order.grant->serial);
    } catch (const slurm::Error& error) {
        // The job has moved on since it was seen, which the next pass will find.
        if (contains(std::array{ESLURM_TRANSITION_STATE_NO_UPDATE, ESLURM_JOB_FINISHED, ESLURM_INVALID_JOB_ID,
                                ESLURM_ALREADY_DONE},
                     error.code))
            return;
        if (kind == Order::Kind::release)
            applied.refused_releases[order.job] = error.cause();
        if (error.code == ESLURM_PLUGIN_INVALID)
            applied.problems["jobs"] = "job_submit_gpuresv.so does not match this slurmctld, so GPU jobs stay held. "
                                       "Rebuild gpuresv with the source of exactly this Slurm release.";
        else if (error.code >= SLURMCTLD_COMMUNICATIONS_CONNECTION_ERROR &&
                 error.code <= SLURMCTLD_COMMUNICATIONS_SHUTDOWN_ERROR)
            throw;
        else if (kind != Order::Kind::release)
            applied.problems["jobs"] = error.what();
    }
}

Applied Applier::apply(const Decisions& decisions, const Observation& seen, const std::function<bool()>& hurried) {
    Applied applied;
    renew_fences(decisions.fences, seen, applied);
    create_guards(decisions, seen, applied);
    for (const auto& order : decisions.orders)
        if (order.order.kind == Order::Kind::release)
            send(order, applied);
    // Before a stop, while there is still a terminal to tell.
    for (const auto& notice : decisions.notices)
        attempt([&] { slurm::notify(notice.first, notice.second); });
    for (const auto& order : decisions.orders)
        if (order.order.kind != Order::Kind::release && order.order.kind != Order::Kind::explain)
            send(order, applied);
    delete_guards(decisions, seen);

    const auto begun = std::chrono::steady_clock::now();
    for (const auto& order : decisions.orders) {
        if (order.order.kind != Order::Kind::explain)
            continue;
        if (const auto spent = std::chrono::steady_clock::now() - begun;
            spent > 1s || (spent > explaining_slice && hurried())) {
            applied.follow_up = true;
            break;
        }
        send(order, applied);
    }
    return applied;
}

} // namespace gpuresv
