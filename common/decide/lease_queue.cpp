#include "common/decide/components.h"
#include "common/decide/lease_line.h"
#include "common/decide/pledges.h"
#include "common/decide/stages.h"
#include "common/decide/wait_messages.h"

#include <queue>

namespace gpuresv {
namespace {

// One job, or the components of a heterogeneous one.
using Gang = std::vector<Waiting*>;

constexpr int usage_days = 14;

class LeaseQueue {
public:
    explicit LeaseQueue(Pass& pass) : pass_(pass), line_(pass), gaps_(pass) {
        for (const auto& job : pass.seen.jobs)
            if (job.id.task && job.started)
                turns_[job.id.number] = std::max(turns_[job.id.number], Turn{*job.started, job.record});
    }

    void serve(const std::vector<Gang>& gangs) {
        using Place = std::pair<Rank, std::size_t>;
        std::priority_queue<Place, std::vector<Place>, std::greater<>> line;
        for (std::size_t index = 0; index < gangs.size(); ++index)
            line.emplace(rank_of(*gangs[index].front()), index);
        while (!line.empty()) {
            const auto [rank, index] = line.top();
            line.pop();
            auto& first = *gangs[index].front();
            // Its rank may have dropped since it was queued, when its array or its owner had a turn.
            if (has_next(pass_, first) && (rank_of(first) > rank || start_all(gangs[index])))
                line.emplace(rank_of(first), index);
        }
    }

private:
    // When an array last had a task start, and a number that orders those of the same second.
    using Turn = std::pair<Time, std::uint64_t>;
    using Rank = std::pair<double, Turn>;

    // Lower goes first.
    double share_used(const Waiting& job) {
        const auto& accounts = job.person->accounts;
        if (const auto slurms = accounts.find(job.job->account); slurms != accounts.end())
            return -slurms->second;
        const auto [usage, is_new] = usage_.try_emplace(job.job->user);
        if (is_new) {
            for (const auto& workspace : pass_.config.workspace_names())
                for (int age = 0; age < usage_days; ++age)
                    usage->second += to_number(pass_.books.spent(
                                         {workspace, job.job->user},
                                         {pass_.now - 24h * (age + 1), pass_.now - 24h * age + (age == 0 ? 1s : 0s)})) *
                                     (usage_days - age) / usage_days;
        }
        return usage->second;
    }

    Rank rank_of(const Waiting& job) {
        const auto turn = turns_.find(job.job->id.number);
        return {pass_.config.queue_order == QueueOrder::fairshare ? share_used(job) : 0,
                turn == turns_.end() || job.job->attempt > 0 ? Turn{job.job->state->since, 0} : turn->second};
    }

    Outcome try_component(Waiting& job) {
        if (!keep_apart(pass_, job))
            return Outcome::waits;
        const auto redeemed = redeem_pledge(pass_, job);
        return redeemed ? *redeemed : try_bookings(pass_, job);
    }

    bool start_all(const Gang& gang) {
        const auto before = pass_.books.counters().run;
        for (auto* job : gang) {
            const auto outcome = job->job->leader == 0 ? Outcome::needs_lease : try_component(*job);
            if (outcome == Outcome::started || (outcome == Outcome::needs_lease && start(*job, job == gang.back())))
                continue;
            for (auto id = before + 1; id <= pass_.books.counters().run; ++id)
                abandon(pass_, *pass_.books.find(RunId{id}));
            if (gang.size() > 1)
                gaps_.forget();
            for (auto* other : gang)
                if (other->job->leader != 0)
                    pass_.verdicts.explain(*other->job, waits_for_components());
            return false;
        }
        return true;
    }

    bool start(Waiting& job, bool may_reclaim) {
        const auto* permitted =
            search_.unless_started(pass_, job, [&](const Options& options) { return start_now(job, options); });
        if (permitted)
            explain(job, *permitted, may_reclaim);
        return !permitted;
    }

    bool start_now(Waiting& job, const Options& options) {
        auto hopeful = options;
        std::erase_if(hopeful, [&](const Option* option) { return !gaps_.may_hold(job, *option); });
        auto opening = opening_now(pass_, job, hopeful, true);
        if (!opening && !job.resting && job.job->leader == 0 && repackings_++ < planned_jobs) {
            opening = opening_by_repacking(pass_, job, options);
            if (opening)
                gaps_.forget();
        }
        if (!opening || job.resting || !is_permitted(pass_, job, *opening))
            return false;
        start_lease(pass_, job, *opening);
        usage_[job.job->user] +=
            to_number(price(pricing_of(opening->option->shape.total, pass_.config), opening->span, pass_.zone()));
        if (job.job->id.task || !job.job->next_tasks.empty())
            turns_[job.job->id.number] = {pass_.now, ++latest_turn_};
        return true;
    }

    void explain(const Waiting& job, const Permitted& permitted, bool may_reclaim) {
        if (job.limited())
            return pass_.verdicts.explain(*job.job, job.obstacle->reason);
        if (permitted.options.empty() && permitted.refusal)
            pass_.due(permitted.refusal->not_before.value_or(never));
        auto reason = permitted.options.empty() ? why_refused(pass_, *job.job, permitted.refusal.value())
                                                : line_.join(job, permitted.options, may_reclaim);
        if (const auto& problem = job.booking_problem; problem && problem->code == Code::ReservationFull)
            reason = {problem->code, problem->summary, problem->detail + ' ' + reason.detail, true,
                      reason.estimated_start};
        else if (problem)
            pass_.verdicts.note(*job.job, *problem);
        pass_.verdicts.explain(*job.job, reason);
    }

    Pass& pass_;
    LeaseLine line_;
    Gaps gaps_;
    std::map<std::uint32_t, Turn> turns_;
    std::uint64_t latest_turn_ = UINT32_MAX;
    int repackings_ = 0;
    std::map<Uid, double> usage_;
    RoomSearch search_;
};

} // namespace

void admit_leases(Pass& pass, std::vector<Waiting>& waiting) {
    std::vector<Gang> gangs;
    std::map<std::uint32_t, std::size_t> by_leader;
    for (auto& job : waiting) {
        if (job.demand->best_effort || job.settled)
            continue;
        const auto index =
            job.job->leader == 0 ? gangs.size() : by_leader.try_emplace(job.job->leader, gangs.size()).first->second;
        gangs.resize(std::max(gangs.size(), index + 1));
        gangs[index].push_back(&job);
    }
    LeaseQueue(pass).serve(gangs);
}

} // namespace gpuresv
