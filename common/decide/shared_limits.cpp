#include "common/decide/shared_limits.h"

namespace gpuresv {

SharedLimits::SharedLimits(const Schedule& schedule) : schedule_(schedule) {
    if (!schedule.cluster().enforces_limits)
        return;
    const auto count_by_id = [&](const JobId& id) {
        const auto* own = schedule.seen.job(id);
        if (const auto* job = own ? own : schedule.seen.job({id.number}); job && job->state)
            count(*job, id);
    };
    for (const auto& [id, run] : schedule.ledger.runs())
        if (!run.running())
            count_by_id(run.job);
    for (const auto* reservation : schedule.ledger.unlisted())
        if (reservation->is_provisional())
            count_by_id(reservation->holder().job.value_or(JobId{}));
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

bool SharedLimits::has_uncounted_use(const Job& job) const {
    const auto is_another = [own = job.leader != 0 ? JobId{job.leader} : job.id](const JobId& id) { return id != own; };
    return !uncounted_.empty() && std::ranges::any_of(limits_of(schedule_, job), [&](const std::string& limit) {
        return uncounted_.contains(limit) && std::ranges::any_of(uncounted_.at(limit), is_another);
    });
}

} // namespace gpuresv
