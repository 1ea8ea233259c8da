#include "common/slurm/reading.h"

#include "common/request/gres.h"
#include "common/slurm/allocated_cores.h"
#include "common/slurm/description.h"

#include <cstring>
#include <slurm/slurmdb.h>
#include <span>

namespace gpuresv::slurm {
namespace {

// An array that can start more tasks than this at once does so over several passes.
constexpr std::size_t tasks_per_pass = 256;

Job::Phase phase_of(std::uint32_t state) {
    const auto base = state & JOB_STATE_BASE;
    return base == JOB_PENDING                            ? Job::Phase::pending
           : base == JOB_RUNNING || base == JOB_SUSPENDED ? Job::Phase::running
                                                          : Job::Phase::finished;
}

bool may_want_gpus(const slurm_job_info_t& info) {
    const auto lists = {info.tres_per_job, info.tres_per_node, info.tres_per_socket, info.tres_per_task};
    return info.shared == JOB_SHARED_NONE || (info.ntasks_per_tres != 0 && info.ntasks_per_tres < NO_VAL16) ||
           std::any_of(lists.begin(), lists.end(), [](const char* list) { return list && std::strstr(list, "gpu"); });
}

// Slurm writes "gpu:a:2(IDX:0-1)", but "gpu:a(CNT:2)" where it knows no device files, as on a cloud node yet to boot.
std::vector<GresItem> gres_on(const slurm_job_info_t& info, std::size_t position) {
    constexpr std::string_view count_mark = "(CNT";
    auto text = position < info.gres_detail_cnt ? text_of(info.gres_detail_str[position]) : "";
    for (auto at = text.find(count_mark); at != std::string::npos; at = text.find(count_mark, at))
        text.erase(at, count_mark.size());
    return parse_gres(text);
}

void read_allocation(Job& job, const slurm_job_info_t& info, const node_info_msg_t& nodes, const Cluster& cluster) {
    const auto indices = node_indices(info.node_inx);
    for (std::size_t position = 0; position < indices.size() && info.job_resrcs; ++position) {
        const auto found = indices[position] < nodes.record_count
                               ? cluster.find(text_of(nodes.node_array[indices[position]].name))
                               : std::nullopt;
        if (!found)
            continue;
        const auto& node = cluster.nodes[*found];
        std::vector<int> cores(static_cast<std::size_t>(node.sockets * node.cores_per_socket));
        cores.resize(
            allocated_cores(info.job_resrcs, static_cast<std::uint32_t>(position), cores.data(), cores.size()));

        Share share{.node = node.name, .cores = static_cast<int>(cores.size())};
        for (const auto& item : gres_on(info, position))
            if (item.name == "gpu" && item.count > 0)
                add_to(share.gpus, item.type.empty() ? node.gpus.front().gpu_class : item.type, capped(item.count));
        share.memory =
            std::min(node.memory, megabytes(allocated_memory(info.job_resrcs, static_cast<std::uint32_t>(position))));
        job.allocation.push_back(node.share_of(node.load_of(share)));
        if (!job.state)
            job.core_ids[node.name] = std::move(cores);
    }
    std::sort(job.allocation.begin(), job.allocation.end(),
              [](const Share& left, const Share& right) { return left.node < right.node; });
}

Submitter submitter_of(const slurm_job_info_t& info, const QosFlags& qos_flags) {
    const auto found = qos_flags.find(text_of(info.qos));
    const auto flags = found == qos_flags.end() ? 0 : found->second;
    // Slurm's partitions look at the account of the job's association, not at what the user wrote.
    return {.account = info.assoc_id == 0 ? "" : text_of(info.account),
            .qos = lower(text_of(info.qos)),
            .any_time = (flags & QOS_FLAG_PART_TIME_LIMIT) != 0,
            .fewer_nodes = (flags & QOS_FLAG_PART_MIN_NODE) != 0,
            .more_nodes = (flags & QOS_FLAG_PART_MAX_NODE) != 0,
            .super_user = info.user_id == 0 || info.user_id == configuration().slurm_user_id};
}

bool is_in_partitions_of(const JobRequest& request, const slurm_job_info_t& info, const Cluster& cluster) {
    const auto shown = text_of(info.partition);
    if (!request.partition.empty())
        return std::ranges::is_permutation(split(request.partition, ','), split(shown, ','));
    return std::ranges::any_of(cluster.partitions,
                               [&](const Partition& one) { return one.is_default && one.name == shown; });
}

// The plugin reads a request before Slurm fills in its defaults.
void read_what_slurm_filled_in(Job& job, const slurm_job_info_t& info, const Cluster& cluster) {
    const auto& state = *job.state;
    if (!state.request.time_limit)
        job.submitter.filled_limit = from_minutes(info.time_limit);
    // Slurm may have put the job into a partition's Alternate, or another partition may have become the default.
    if (!state.stale && state.pinned == 0 && !is_in_partitions_of(state.request, info, cluster)) {
        auto outdated = std::make_shared<JobState>(state);
        outdated->stale = true;
        job.state = std::move(outdated);
    }
}

// The limit that gpuresv gives a running job without a script only stands in for its own stop.
Time own_limit_end(const Job& job) {
    const auto limit = job.state->request.time_limit.value_or(forever);
    return job.started.value_or(job.ended) + (limit < forever ? limit : Duration{24h * 365});
}

Job job_of(const slurm_job_info_t& info) {
    Job job{.id = id_of(info),
            .record = info.job_id,
            .user = Uid{info.user_id},
            .name = text_of(info.name),
            .account = text_of(info.account),
            .phase = phase_of(info.job_state),
            .completing = (info.job_state & JOB_COMPLETING) != 0,
            .attempt = info.restart_cnt,
            .held = info.priority == 0,
            .nice = static_cast<int>(std::int64_t{info.nice} - NICE_OFFSET),
            .reason = reason_of(info),
            .interactive = info.batch_flag == 0,
            .submitted = from_unix(info.submit_time),
            .not_before = from_unix(info.eligible_time),
            .ended = from_unix(info.end_time),
            .switch_wait = Duration{info.wait4switch},
            .dependency = text_of(info.dependency),
            .task_throttle = static_cast<int>(info.array_max_tasks),
            .leader = info.het_job_id,
            .slurm_reservation = text_of(info.resv_name),
            .may_want_gpus = may_want_gpus(info)};
    job.limits = job.account + ' ' + text_of(info.qos) + ' ' + text_of(info.licenses);
    // A job that is cancelled while it waits has a start time too, but no nodes. Of one that has ended, a restart
    // keeps only their names, and while it is cleared away Slurm names only those that it is still on.
    if (job.phase != Job::Phase::pending && (job.completing || !text_of(info.nodes).empty()))
        job.started = from_unix(info.start_time);
    for (const int task : expand_ranges(cut(text_of(info.array_task_str), '%').first, tasks_per_pass))
        job.next_tasks.push_back(static_cast<std::uint32_t>(task));
    return job;
}

} // namespace

void sort_by_id(std::vector<Job>& jobs) {
    const auto by_id = [](const Job& left, const Job& right) { return left.id < right.id; };
    if (!std::is_sorted(jobs.begin(), jobs.end(), by_id))
        std::sort(jobs.begin(), jobs.end(), by_id);
}

void JobReader::forget_unused_states() {
    std::erase_if(states_, [](const auto& entry) { return entry.second.use_count() == 1; });
}

std::shared_ptr<const JobState> JobReader::state_of(const char* comment) {
    if (!comment)
        return nullptr;
    comment_ = comment;
    if (const auto known = states_.find(comment_); known != states_.end())
        return known->second;
    auto state = read_state(comment_);
    if (!state)
        return nullptr;
    expand_node_lists(state->request);
    return states_[comment_] = std::make_shared<const JobState>(std::move(*state));
}

std::vector<Job> JobReader::read(const job_info_msg_t& jobs, const node_info_msg_t& nodes, const Cluster& cluster,
                                 const QosFlags& qos_flags) {
    std::vector<Job> all;
    all.reserve(jobs.record_count);
    for (const auto& info : std::span(jobs.job_array, jobs.record_count)) {
        auto& job = all.emplace_back(job_of(info));
        job.state = state_of(info.admin_comment);
        if (job.state ? job.phase == Job::Phase::pending : job.may_want_gpus)
            job.submitter = submitter_of(info, qos_flags);
        if (job.state && job.phase == Job::Phase::pending)
            read_what_slurm_filled_in(job, info, cluster);
        if (job.phase == Job::Phase::running)
            read_allocation(job, info, nodes, cluster);
        if (job.phase == Job::Phase::running && job.held && job.state && job.state->has_pin(Pin::time_limit))
            job.ended = own_limit_end(job);
    }
    sort_by_id(all);
    return all;
}

} // namespace gpuresv::slurm
