#include "gpuresvd/loop/applier.h"

#include "common/slurm/job_calls.h"
#include "common/slurm/library.h"
#include "common/slurm/power.h"
#include "common/slurm/reservations.h"

#include <slurm/slurm_errno.h>

namespace gpuresv {
namespace {

constexpr Duration fence_retry = 10s;
// Thousands of calls may be due at once. Each kind gets a slice of time before it gives way to a waiting pass.
constexpr auto releasing_slice = 1s;
// Releases that are broken off must be decided again, so they go on for this many times as long as deciding took.
constexpr int releasing_per_decision = 10;
constexpr auto upkeep_slice = 50ms;
// Fences and reasons give way after this in any case, since a job may have ended.
constexpr auto longest_upkeep = 1s;

// slurmctld holds its locks through a call, so each is kept short.
constexpr std::size_t most_reasons_in_a_call = 50;

// Returns the `explain` orders, with those that give the same reason and start joined into one.
std::vector<JobOrder> joined_reasons(const std::vector<JobOrder>& orders) {
    std::vector<JobOrder> joined;
    std::map<std::pair<std::string_view, std::optional<Time>>, std::size_t> with_room;
    for (const auto& order : orders) {
        if (order.order.kind != Order::Kind::explain)
            continue;
        const auto [place, is_new] =
            with_room.try_emplace({order.order.reason, order.order.expected_start}, joined.size());
        auto& others = (is_new ? joined.emplace_back(order) : joined[place->second]).order.others;
        if (!is_new)
            others.push_back({order.record, order.order.attempt});
        if (others.size() + 1 == most_reasons_in_a_call)
            with_room.erase(place);
    }
    return joined;
}

// Returns Slurm's error, or "".
std::string attempt(const std::function<void()>& call) {
    try {
        call();
        return "";
    } catch (const slurm::Error& error) {
        return error.what();
    }
}

} // namespace

// Limits the time for one kind of call. Calls that are left when it is over are decided again in the next pass.
class Applier::TimeSlice {
public:
    using Clock = std::chrono::steady_clock;

    TimeSlice(Span least, Span most, const std::function<bool()>& pass_is_wanted, Applied& applied)
        : least_(least), most_(most), pass_is_wanted_(pass_is_wanted), applied_(applied) {}

    bool is_over() {
        const auto spent = Clock::now() - begun_;
        over_ = over_ || spent > most_ || (spent > least_ && pass_is_wanted_());
        applied_.changed_jobs = applied_.changed_jobs || over_;
        return over_;
    }

private:
    Clock::time_point begun_ = Clock::now();
    Span least_;
    Span most_;
    const std::function<bool()>& pass_is_wanted_;
    Applied& applied_;
    bool over_ = false;
};

void Applier::create_guards(const Names& wanted, const Observation& seen, Applied& applied) {
    const Time now = current_time();
    if (now >= refused_guard_.first)
        refused_guard_ = {};
    for (const auto& name : wanted)
        if (!contains(seen.guards, name) && refused_guard_.second.empty())
            if (auto error = attempt([&] { slurm::create_guard(name, seen.cluster.needs_association, now); });
                !error.empty())
                refused_guard_ = {now + fence_retry, std::move(error)};
    if (refused_guard_.second.empty())
        return;
    applied.retry_at = std::min(applied.retry_at, refused_guard_.first);
    applied.problems["fences"] += refused_guard_.second + ". Jobs may start late on booked nodes. ";
}

// New fences are made before old ones are deleted, so that no cores are ever unfenced.
void Applier::renew_fences(const std::vector<Fence>& wanted, const Observation& seen, TimeSlice slice,
                           Applied& applied) {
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
        if (slice.is_over()) {
            unwanted.erase(fence.node);
            continue;
        }
        const auto staged = keep(fence, [&](Interval span) { return slurm::is_staged(span, now); });
        if (const auto error = attempt(
                [&] { slurm::move_fence(staged.empty() ? slurm::stage_fence(fence, now) : staged, fence.span); });
            !error.empty())
            refused_fences_[fence.node] = {now + fence_retry, error};
    }
    for (const auto& [node, fence] : unwanted)
        if (!refused_fences_.contains(node) || slurm::is_staged(fence->span, now))
            attempt([&, &name = fence->name] { slurm::delete_reservation(name); });
    for (const auto& [node, refusal] : refused_fences_)
        applied.retry_at = std::min(applied.retry_at, refusal.first);
    if (!refused_fences_.empty())
        applied.problems["fences"] += refused_fences_.begin()->second.second +
                                      ". Bookings on that node go ahead, but other jobs may take their cores.";
}

void Applier::send(const JobOrder& order, Applied& applied) {
    const auto kind = order.order.kind;
    try {
        slurm::send_order(order.job, order.record, order.order);
        applied.changed_jobs = applied.changed_jobs || kind != Order::Kind::explain;
        applied.reasons_written += kind == Order::Kind::explain ? 1 + std::ssize(order.order.others) : 0;
        applied.gated_a_job = applied.gated_a_job || kind == Order::Kind::gate;
        if (order.order.grant && order.record != 0)
            node_notifier_.announce_grant(order.record, order.user, order.order.grant->serial);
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

// Asking again while a node boots would run the site's ResumeProgram a second time.
void Applier::wake(const Names& nodes, Applied& applied) {
    constexpr Duration rest = 30s;
    const Time now = current_time();
    std::erase_if(woken_, [&](const auto& entry) { return entry.second + rest <= now; });
    for (const auto& node : nodes) {
        if (woken_.try_emplace(node, now).second)
            attempt([&] { slurm::power_up(node); });
        applied.retry_at = std::min(applied.retry_at, woken_.at(node) + rest);
    }
}

Applied Applier::apply(const Decisions& decisions, const Observation& seen, Span deciding_took,
                       const std::function<bool()>& pass_is_wanted) {
    Applied applied;
    applied.had_orders = !decisions.orders.empty();
    const auto releasing = std::max<Span>(releasing_slice, deciding_took * releasing_per_decision);
    create_guards(decisions.guards, seen, applied);
    const auto send_all = [&](const std::vector<JobOrder>& orders, Order::Kind kind, TimeSlice slice) {
        for (const auto& order : orders) {
            if (order.order.kind == kind && !slice.is_over())
                send(order, applied);
        }
    };
    send_all(decisions.orders, Order::Kind::release, {releasing, 1h, pass_is_wanted, applied});
    // Notices go before stops, while the job still has a terminal.
    for (const auto& notice : decisions.notices)
        attempt([&] { slurm::notify(notice.first, notice.second); });
    for (const auto& order : decisions.orders)
        if (order.order.kind != Order::Kind::release && order.order.kind != Order::Kind::explain)
            send(order, applied);
    wake(decisions.nodes_to_wake, applied);
    for (const auto& name : seen.guards)
        if (!contains(decisions.guards, name))
            attempt([&] { slurm::delete_reservation(name); });
    renew_fences(decisions.fences, seen, {upkeep_slice, longest_upkeep, pass_is_wanted, applied}, applied);
    send_all(joined_reasons(decisions.orders), Order::Kind::explain,
             {upkeep_slice, longest_upkeep, pass_is_wanted, applied});
    applied.release_refused = !applied.refused_releases.empty();
    return applied;
}

} // namespace gpuresv
