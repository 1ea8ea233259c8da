#include "common/slurm/reading.h"

#include "common/model/reason.h"
#include "common/request/gres.h"
#include "common/slurm/bitmaps.h"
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

void read_tenant(Job& job, const slurm_job_info_t& info, const Cluster& cluster) {
    // Slurm names the partition that a job runs in first.
    const auto partition = std::ranges::find(cluster.partitions, cut(job.partition, ',').first, &Partition::name);
    if (partition == cluster.partitions.end())
        return;
    const auto qos = lower(text_of(info.qos));
    job.tenant =
        cluster.tenant_in(*partition, qos, job.user, info.shared == JOB_SHARED_USER || info.shared == JOB_SHARED_MCS);
    if (job.tenant.preemption.preemptable != 0)
        job.preemptable_from = after(from_unix(info.start_time), cluster.exempt_time_in(*partition, qos));
    job.in_grace_time = info.preempt_time != 0;
}

Submitter submitter_of(const slurm_job_info_t& info, const QosTable& qos) {
    const auto found = qos.find(lower(text_of(info.qos)));
    const auto flags = found == qos.end() ? 0 : found->second.flags;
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

// The least memory that goes with a CPU on any managed node.
Megabytes least_memory_per_cpu(const Cluster& cluster) {
    Megabytes least = largest_memory;
    for (const auto& node : cluster.nodes)
        least = node.memory > 0 ? std::min(least, node.memory / (node.cores * Megabytes{node.cpus_per_core})) : least;
    return least;
}

// Slurm's reason is that of its last try, which may be yet to come or may be out of date.
bool waits_only_for_nodes(const Job& job, const Cluster& cluster, Time now) {
    const auto word = slurm_reason_word(job.reason);
    if (word == "None" || word == "PartitionDown" || word == "PartitionInactive")
        return job.dependency.empty() && job.not_before <= now &&
               std::ranges::any_of(cluster.managed_partitions(job.partition), &Partition::starts_jobs);
    return word == "Resources" || word == "Priority" || word == "ReqNodeNotAvail";
}

void read_cpu_job(Job& job, const slurm_job_info_t& info, Megabytes memory_per_cpu, bool could_start) {
    CpuJob waiting{.priority = info.priority,
                   .limit = from_minutes(info.time_min != 0 ? info.time_min : info.time_limit).value_or(forever),
                   .nodelist = {text_of(info.req_nodes)},
                   .exclude = {text_of(info.exc_nodes)},
                   .constraint = text_of(info.features),
                   .planned_nodes = {text_of(info.sched_nodes)}};
    for (auto* list : {&waiting.nodelist, &waiting.exclude, &waiting.planned_nodes})
        list->names = list->text.empty() ? Names{} : expand_hosts(list->text);
    waiting.nodes =
        std::max(1, capped(waiting.planned_nodes.names.empty() ? info.num_nodes : waiting.planned_nodes.names.size()));
    waiting.cpus = std::max<int>({1, info.pn_min_cpus, divide_up(capped(info.num_cpus), waiting.nodes)});
    waiting.memory =
        megabytes(info.pn_min_memory & ~MEM_PER_CPU) * ((info.pn_min_memory & MEM_PER_CPU) != 0 ? waiting.cpus : 1);
    // Slurm lets nobody change a scrontab job.
    job.outgrows_its_cpus =
        (info.bitflags & CRON_JOB) == 0 && (waiting.memory == 0 || waiting.memory > memory_per_cpu * waiting.cpus ||
                                            info.shared == JOB_SHARED_USER || info.shared == JOB_SHARED_MCS);
    if (could_start && !job.held && job.slurm_reservation.empty() && job.leader == 0)
        job.cpu_job = {std::make_shared<const CpuJob>(std::move(waiting))};
}

Job job_of(const slurm_job_info_t& info) {
    Job job{.id = id_of(info),
            .record = info.job_id,
            .user = Uid{info.user_id},
            .name = text_of(info.name),
            .account = text_of(info.account),
            .partition = text_of(info.partition),
            .phase = phase_of(info.job_state),
            .completing = (info.job_state & JOB_COMPLETING) != 0,
            .booting = (info.job_state & JOB_CONFIGURING) != 0 && phase_of(info.job_state) == Job::Phase::running,
            .held = info.priority == 0,
            .attempt = info.restart_cnt,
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
                                 const QosTable& qos) {
    std::vector<Job> all;
    all.reserve(jobs.record_count);
    const auto memory_per_cpu = least_memory_per_cpu(cluster);
    for (const auto& info : std::span(jobs.job_array, jobs.record_count)) {
        auto& job = all.emplace_back(job_of(info));
        job.state = state_of(info.admin_comment);
        if (job.state ? job.phase != Job::Phase::finished : job.may_want_gpus)
            job.submitter = submitter_of(info, qos);
        if (job.state && job.phase == Job::Phase::pending)
            read_what_slurm_filled_in(job, info, cluster);
        if (job.phase == Job::Phase::pending && info.start_time > jobs.last_update)
            job.expected_start = from_unix(info.start_time);
        if (job.phase == Job::Phase::pending && !job.state && !job.may_want_gpus &&
            !cluster.managed_partitions(job.partition).empty())
            read_cpu_job(job, info, memory_per_cpu, waits_only_for_nodes(job, cluster, from_unix(jobs.last_update)));
        if (job.phase == Job::Phase::running)
            read_allocation(job, info, nodes, cluster);
        if (!job.allocation.empty())
            read_tenant(job, info, cluster);
        if (job.phase == Job::Phase::running && job.held && job.state && job.state->has_pin(Pin::time_limit))
            job.ended = own_limit_end(job);
    }
    sort_by_id(all);
    return all;
}

} // namespace gpuresv::slurm
