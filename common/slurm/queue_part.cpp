#include "common/slurm/queue_part.h"

#include "common/slurm/read_cluster.h"

namespace gpuresv::slurm {

QueuePart::QueuePart(std::set<Uid> users, const std::vector<Job>& known) : users_(std::move(users)), known_(known) {
    for (const auto user : users_) {
        job_info_msg_t* raw = nullptr;
        check(slurm_load_job_user(&raw, format_as(user), job_details), "read Slurm's jobs");
        messages_.emplace_back(raw);
    }
}

bool QueuePart::accounts_for(const Names& changed_nodes, const node_info_msg_t& nodes) const {
    std::set<std::string> unexplained(changed_nodes.begin(), changed_nodes.end());
    if (unexplained.empty())
        return true;
    for (const auto& message : messages_)
        for (const auto& job : std::span(message->job_array, message->record_count))
            for (const auto* list : {job.node_inx, job.priority != 0 ? job.req_node_inx : nullptr})
                for (const auto index : node_indices(list))
                    if (index < nodes.record_count)
                        unexplained.erase(text_of(nodes.node_array[index].name));
    for (const auto& job : known_)
        for (const auto& share : job.allocation)
            if (users_.contains(job.user))
                unexplained.erase(share.node);
    return unexplained.empty();
}

std::optional<std::vector<Job>>
QueuePart::merged(const std::function<std::vector<Job>(const job_info_msg_t&)>& read) const {
    std::vector<Job> fresh;
    for (const auto& message : messages_)
        for (auto& job : read(*message))
            fresh.push_back(std::move(job));
    sort_by_id(fresh);
    std::vector<std::reference_wrapper<const Job>> outdated;
    std::copy_if(known_.begin(), known_.end(), std::back_inserter(outdated),
                 [&](const Job& job) { return users_.contains(job.user); });
    if (std::equal(fresh.begin(), fresh.end(), outdated.begin(), outdated.end(), std::equal_to<Job>()))
        return std::nullopt;

    std::vector<Job> all;
    all.reserve(known_.size() - outdated.size() + fresh.size());
    auto next = fresh.begin();
    for (const auto& job : known_) {
        for (; next != fresh.end() && next->id < job.id; ++next)
            all.push_back(std::move(*next));
        if (!users_.contains(job.user))
            all.push_back(job);
    }
    std::move(next, fresh.end(), std::back_inserter(all));
    return all;
}

} // namespace gpuresv::slurm
