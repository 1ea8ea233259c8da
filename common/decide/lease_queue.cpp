// Gives leases to the waiting jobs in their order, and has starts planned for those that cannot have one yet.
#include "common/decide/messages.h"
#include "common/decide/stages.h"
#include "common/policy/queue_order.h"

#include <queue>

namespace gpuresv {
namespace {

// One job, or the components of a heterogeneous one.
using Components = std::vector<Waiting*>;

class LeaseQueue {
public:
    LeaseQueue(Admission& admission, BookedJobs& booked, ProvisionalLeases& provisional, LeasePlans& plans,
               std::map<NodeIndex, Time>& repacking_failed)
        : admission_(admission), pass_(admission.pass), booked_(booked), provisional_(provisional), plans_(plans),
          repacking_failed_(repacking_failed), gaps_(pass_, admission.allocation) {
        for (const auto& job : pass_.seen.jobs)
            if (job.id.task && job.started)
                turns_[job.id.number] = std::max(turns_[job.id.number], Turn{*job.started, job.record});
    }

    void serve(const std::vector<Components>& jobs) {
        using Place = std::pair<QueueRank, std::size_t>;
        std::priority_queue<Place, std::vector<Place>, std::greater<>> line;
        for (std::size_t index = 0; index < jobs.size(); ++index)
            line.emplace(rank_of(*jobs[index].front()), index);
        while (!line.empty()) {
            const auto [rank, index] = line.top();
            line.pop();
            auto& first = *jobs[index].front();
            // Its rank may have dropped since it was queued, when its array or its owner had a turn.
            if (admission_.has_next(first) && (rank_of(first) > rank || start_all(jobs[index])))
                line.emplace(rank_of(first), index);
        }
    }

private:
    double usage_of(Uid user) {
        const auto [usage, is_new] = usage_.try_emplace(user);
        if (is_new)
            usage->second = recent_usage(pass_.ledger, pass_.config, user, pass_.now);
        return usage->second;
    }

    QueueRank rank_of(const Waiting& job) {
        QueuedJob queued{.since = job.job->state->since, .requeued = job.job->attempt > 0};
        if (const auto turn = turns_.find(job.job->id.number); turn != turns_.end())
            queued.last_turn = turn->second;
        if (const auto share = job.person->accounts.find(job.job->account); share != job.person->accounts.end())
            queued.fair_share = share->second;
        else if (pass_.config.queue_order == QueueOrder::fairshare)
            queued.usage = usage_of(job.job->user);
        return queue_rank(pass_.config.queue_order, queued);
    }

    Outcome try_component(Waiting& job) {
        if (!admission_.keep_apart(job))
            return Outcome::waits;
        const auto confirmed = provisional_.confirm(job);
        return confirmed ? *confirmed : booked_.try_bookings(job);
    }

    bool start_all(const Components& components) {
        const auto before = pass_.ledger.counters().run;
        for (auto* job : components) {
            const auto outcome = job->job->leader == 0 ? Outcome::needs_lease : try_component(*job);
            if (outcome == Outcome::started ||
                (outcome == Outcome::needs_lease && start(*job, job == components.back())))
                continue;
            for (auto id = before + 1; id <= pass_.ledger.counters().run; ++id)
                admission_.abandon(*pass_.ledger.find(RunId{id}));
            if (components.size() > 1)
                gaps_.forget();
            for (auto* other : components)
                if (other->job->leader != 0)
                    pass_.reasons.explain_by_other_components(*other->job);
            return false;
        }
        return true;
    }

    bool start(Waiting& job, bool may_reclaim) {
        const auto* permitted =
            search_.unless_started(pass_, job, [&](const Options& options) { return start_now(job, options); });
        if (!permitted)
            return true;
        if (job.limited()) {
            pass_.reasons.explain(*job.job, job.failure->reason);
        } else if (permitted->options.empty()) {
            pass_.timers.set(permitted->refusal.value().not_before.value_or(never));
            explain(job, why_refused(pass_, *job.job, *permitted->refusal));
        } else {
            const auto plan = plans_.plan_and_reclaim(job, permitted->options, may_reclaim);
            explain(job, plans_.why_waiting(job, plan));
        }
        return false;
    }

    bool start_now(Waiting& job, const Options& options) {
        auto hopeful = options;
        std::erase_if(hopeful, [&](const Option* option) { return !gaps_.may_hold(job, *option); });
        auto opening = opening_now(pass_, admission_.allocation, job, hopeful, true);
        if (!opening && !job.backing_off && job.job->leader == 0 && repackings_++ < planned_jobs) {
            opening = opening_by_repacking(pass_, admission_.allocation, job, options, repacking_failed_);
            if (opening)
                gaps_.forget();
        }
        if (!opening || job.backing_off || !is_permitted(pass_, job, *opening))
            return false;
        start_lease(admission_, job, *opening);
        usage_[job.job->user] +=
            to_number(price(pricing_of(opening->option->shape.total, pass_.config), opening->span, pass_.zone()));
        if (job.job->id.task || !job.job->next_tasks.empty())
            turns_[job.job->id.number] = {pass_.now, ++latest_turn_};
        return true;
    }

    void explain(const Waiting& job, Reason reason) {
        if (const auto& problem = job.booking_problem; problem && problem->code == Code::ReservationFull)
            reason = {problem->code, problem->summary, problem->detail + ' ' + reason.detail, true,
                      reason.estimated_start};
        else if (problem)
            pass_.reasons.note(*job.job, *problem);
        pass_.reasons.explain(*job.job, reason);
    }

    Admission& admission_;
    Pass& pass_;
    BookedJobs& booked_;
    ProvisionalLeases& provisional_;
    LeasePlans& plans_;
    std::map<NodeIndex, Time>& repacking_failed_;
    Gaps gaps_;
    std::map<std::uint32_t, Turn> turns_;
    std::uint64_t latest_turn_ = UINT32_MAX;
    int repackings_ = 0;
    std::map<Uid, double> usage_;
    RoomSearch search_;
};

} // namespace

void admit_leases(Admission& admission, BookedJobs& booked, ProvisionalLeases& provisional, LeasePlans& plans,
                  std::map<NodeIndex, Time>& repacking_failed, std::vector<Waiting>& waiting) {
    std::vector<Components> jobs;
    std::map<std::uint32_t, std::size_t> by_leader;
    for (auto& job : waiting) {
        if (job.demand->best_effort || job.settled)
            continue;
        const auto index =
            job.job->leader == 0 ? jobs.size() : by_leader.try_emplace(job.job->leader, jobs.size()).first->second;
        jobs.resize(std::max(jobs.size(), index + 1));
        jobs[index].push_back(&job);
    }
    LeaseQueue(admission, booked, provisional, plans, repacking_failed).serve(jobs);
}

} // namespace gpuresv
