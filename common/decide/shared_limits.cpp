#include "common/decide/shared_limits.h"

namespace gpuresv {

SharedLimits::SharedLimits(const Schedule& schedule) : schedule_(schedule) {
    if (!schedule.cluster().enforces_limits)
        return;
    const auto count_by_id = [&](const JobId& id, auto counter) {
        const auto* own = schedule.seen.job(id);
        if (const auto* job = own ? own : schedule.seen.job({id.number}); job && job->state && !job->booting)
            (this->*counter)(*job, id);
    };
    // Such a job has probably had others stopped for it, and Slurm is still cleaning up after them.
    const auto is_slow_to_start = [&](const Run& run) {
        return schedule.now > run.since + 1s || std::ranges::any_of(run.placement, [&](const Share& share) {
                   return schedule.seen.completing.contains(share.node);
               });
    };
    for (const auto& [id, run] : schedule.ledger.runs())
        if (!run.running())
            count_by_id(run.job, is_slow_to_start(run) ? &SharedLimits::count_stops_for : &SharedLimits::count);
    for (const auto* reservation : schedule.ledger.unlisted())
        if (reservation->is_provisional())
            count_by_id(reservation->holder().job.value_or(JobId{}), &SharedLimits::count_stops_for);
}

Names limits_of(const World& world, const Job& job) {
    const auto* accounting = world.cluster().enforces_limits ? &world.people(job.user).accounting : nullptr;
    if (!accounting || !*accounting)
        return {};
    bool limits_user = false;
    Names limits;
    for (const auto& association : (*accounting)->associations) {
        if (cut(association.account_path, ',').first != job.account)
            continue;
        limits_user = limits_user || association.limits_user;
        limits.insert(limits.end(), association.limited_accounts.begin(), association.limited_accounts.end());
    }
    Names all_qos{job.submitter.qos};
    for (const auto* partition : world.cluster().managed_partitions(job.state->request.partition))
        all_qos.push_back(partition->own_qos);
    for (const auto& name : all_qos) {
        if (const auto qos = (*accounting)->qos->find(name); qos != (*accounting)->qos->end()) {
            limits_user = limits_user || qos->second.limits_user;
            if (qos->second.limits_account)
                limits.push_back(job.account);
        }
    }
    // No account's name has a blank.
    if (limits_user)
        limits.push_back("user " + std::to_string(format_as(job.user)));
    return limits;
}

void SharedLimits::count(const Job& job, const JobId& task) {
    // Slurm judges the components of a heterogeneous job together.
    for (const auto& limit : limits_of(schedule_, job))
        uncounted_[limit].insert(job.leader != 0 ? JobId{job.leader} : task);
}

void SharedLimits::count_stops_for(const Job& job, const JobId& task) {
    count(job, task);
    if (!limits_of(schedule_, job).empty() && job.leader == 0)
        stopped_for_[job.user] = task;
}

bool SharedLimits::could_spoil_stops(Uid user, const JobId& task) const {
    const auto found = stopped_for_.find(user);
    return found != stopped_for_.end() && found->second != task;
}

bool SharedLimits::has_uncounted_use(const Job& job) const {
    const auto is_another = [own = job.leader != 0 ? JobId{job.leader} : job.id](const JobId& id) { return id != own; };
    return !uncounted_.empty() && std::ranges::any_of(limits_of(schedule_, job), [&](const std::string& limit) {
        return uncounted_.contains(limit) && std::ranges::any_of(uncounted_.at(limit), is_another);
    });
}

} // namespace gpuresv
