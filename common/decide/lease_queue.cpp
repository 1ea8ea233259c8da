// Gives leases to the waiting jobs in their order, and has starts planned for those that cannot have one yet.
#include "common/decide/joint_start.h"
#include "common/decide/limit_holds.h"
#include "common/decide/messages.h"
#include "common/decide/stages.h"
#include "common/policy/queue_order.h"

#include <queue>

namespace gpuresv {
namespace {

class LeaseQueue {
public:
    LeaseQueue(Admission& admission, BookedJobs& booked, ProvisionalLeases& provisional, LeasePlans& plans,
               std::map<NodeIndex, Time>& repacking_failed)
        : admission_(admission), pass_(admission.pass), booked_(booked), provisional_(provisional), plans_(plans),
          repacking_failed_(repacking_failed), gaps_(pass_, admission.allocation), ranks_(pass_, pass_.ledger) {}

    void serve(const std::vector<Components>& jobs, CpuJobs& cpu_jobs) {
        // Of equal ranks the oldest goes first. A job without GPUs has no components.
        using Place = std::tuple<QueueRank, Time, const Job*, const Components*>;
        std::priority_queue<Place, std::vector<Place>, std::greater<>> line;
        const auto join = [&](const Job& job, const Components* components) {
            line.emplace(ranks_.of(job), joined_queue(job), &job, components);
        };
        for (const auto& components : jobs)
            join(*components.front()->job, &components);
        for (const auto& job : pass_.seen.jobs)
            if (job.cpu_job)
                join(job, nullptr);
        while (!line.empty()) {
            const auto [rank, since, job, components] = line.top();
            line.pop();
            if (!components)
                cpu_jobs.keep_turn(*job);
            // Its rank may have dropped since it was queued, when its array or its owner had a turn.
            else if (admission_.has_next(*components->front()) && (ranks_.of(*job) > rank || start_all(*components)))
                join(*job, components);
        }
    }

private:
    bool start_all(const Components& components) {
        auto& first = *components.front();
        if (first.job->leader != 0)
            return start_together(components);
        if (admission_.waits_for_owners_job(first))
            return false;
        const auto* permitted = unless_started(first);
        if (permitted)
            plan(first, *permitted);
        return !permitted;
    }

    bool start_together(const Components& components) {
        JointStart joint(admission_, booked_, provisional_, plans_, components);
        // The first component that waits for a lease holds the job's place in line.
        std::optional<std::pair<Waiting*, Permitted>> in_line;
        std::size_t started = 0;
        for (auto* job : components) {
            const auto outcome = joint.try_component(*job);
            const auto* permitted = outcome == Outcome::needs_lease ? unless_started(*job) : nullptr;
            if (outcome == Outcome::started || (outcome == Outcome::needs_lease && !permitted))
                ++started;
            if (permitted && (permitted->options.empty() || job->limited()))
                plan(*job, *permitted);
            else if (permitted && (!joint.find_place(*job, permitted->options) || !in_line))
                in_line.emplace(job, *permitted);
            if (!job->place)
                break;
        }
        if (started == components.size())
            return true;
        if (!joint.wait() && in_line)
            plan(*in_line->first, in_line->second);
        gaps_.forget();
        for (auto* job : components)
            pass_.reasons.explain_by_other_components(*job->job);
        return false;
    }

    const Permitted* unless_started(Waiting& job) {
        return search_.unless_started(pass_, job, [&](const Options& options) { return start_now(job, options); });
    }

    void plan(const Waiting& job, const Permitted& permitted) {
        if (job.limited()) {
            pass_.reasons.explain(*job.job, job.failure->reason);
        } else if (permitted.options.empty()) {
            pass_.timers.set(permitted.refusal.value().not_before.value_or(never));
            explain(job, why_refused(pass_, *job.job, *permitted.refusal));
        } else {
            explain(job, plans_.why_waiting(job, plans_.plan_and_reclaim(job, permitted.options)));
        }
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
        ranks_.count_start(*job.job,
                           price(pricing_of(opening->option->shape.total, pass_.config), opening->span, pass_.zone()));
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
    QueueRanks ranks_;
    int repackings_ = 0;
    RoomSearch search_;
};

} // namespace

void admit_leases(Admission& admission, BookedJobs& booked, ProvisionalLeases& provisional, LeasePlans& plans,
                  Memory& memory, std::vector<Waiting>& waiting) {
    std::vector<Components> jobs;
    std::map<std::uint32_t, std::size_t> by_leader;
    for (auto& job : waiting) {
        if (job.over_limit && !job.settled)
            admission.pass.reasons.explain(*job.job, limit_hold(admission.pass, *job.job).value());
        if (job.demand->best_effort || job.settled || job.over_limit)
            continue;
        const auto index =
            job.job->leader == 0 ? jobs.size() : by_leader.try_emplace(job.job->leader, jobs.size()).first->second;
        jobs.resize(std::max(jobs.size(), index + 1));
        jobs[index].push_back(&job);
    }
    if (CpuJobs cpu_jobs(admission.pass, memory.cpu_jobs); !waiting.empty())
        LeaseQueue(admission, booked, provisional, plans, memory.repacking_failed).serve(jobs, cpu_jobs);
}

} // namespace gpuresv
