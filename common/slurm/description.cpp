#include "common/slurm/description.h"

#include "common/request/gres.h"
#include "common/slurm/release.h"

#include <span>

namespace gpuresv::slurm {
namespace {

#if SLURM_SINCE(24, 11)
constexpr auto allows_core_spec = CONF_FLAG_ASRU;
constexpr std::string_view gres_prefix = "gres/";
// What marks an entry as a generic resource, wherever in the entry it stands.
constexpr std::string_view gres_mark = "gres";
#else
constexpr auto allows_core_spec = CTL_CONF_ASRU;
constexpr std::string_view gres_prefix = "gres:";
constexpr std::string_view gres_mark = gres_prefix;
#endif

// Spells a list of resources plainly, so that gpuresv finds in it every GPU that this release of Slurm would.
void take_resources(std::string& target, const char* list) {
    if (!list)
        return;
    Names entries;
    for (auto& entry : split(list, ',')) {
        // Only in what Slurm prints do brackets hide commas.
        std::erase(entry, '(');
        if (const auto mark = entry.find(gres_mark); mark != std::string::npos) {
            const auto end = mark + gres_mark.size();
            entry.replace(0, end + (entry[end] == '/' || entry[end] == ':' ? 1 : 0), gres_prefix);
        }
        // Slurm skips a count of zero, so "gpu:2,gpu:0" is two GPUs.
        if (const auto items = parse_gres(entry); items.empty() || items[0].count > 0)
            entries.push_back(std::move(entry));
    }
    target = join(entries, ",");
}

// Slurm writes DefCpuPerGPU and DefMemPerGPU into a job's record, as "gpu:4" without the mark of a generic resource.
// That is not the user's choice, and it does not hold in another partition or beside --mem.
void take_per_gpu(std::string& target, const char* list) {
    take_resources(target, list && std::string_view(list).starts_with("gpu:") ? "" : list);
}

void take(std::string& target, const char* value) {
    if (value)
        target = value;
}

void take(int& target, std::uint16_t value) {
    if (value < NO_VAL16)
        target = value;
}

void take(int& target, std::uint32_t value) {
    if (value < NO_VAL)
        target = capped(value);
}

void take_memory(JobRequest& request, std::uint64_t memory) {
    if (memory == NO_VAL64)
        return;
    const auto amount = megabytes(memory & ~MEM_PER_CPU);
    const bool per_cpu = (memory & MEM_PER_CPU) != 0 && amount > 0;
    request.memory_per_cpu = per_cpu ? amount : 0;
    request.memory_per_node = per_cpu ? std::nullopt : std::optional(amount);
}

} // namespace

std::uint32_t to_minutes(std::optional<Duration> limit) {
    return !limit ? NO_VAL : *limit >= forever ? INFINITE : static_cast<std::uint32_t>(*limit / 1min);
}

std::optional<Duration> from_minutes(std::uint32_t minutes) {
    if (minutes == NO_VAL)
        return std::nullopt;
    return minutes == 0 || minutes == INFINITE ? forever : std::min<Duration>(1min * minutes, forever);
}

std::uint64_t memory_of(const JobRequest& request) {
    return request.memory_per_node      ? static_cast<std::uint64_t>(*request.memory_per_node)
           : request.memory_per_cpu > 0 ? static_cast<std::uint64_t>(request.memory_per_cpu) | MEM_PER_CPU
                                        : NO_VAL64;
}

void overlay(JobRequest& request, const job_desc_msg_t& description) {
    take(request.partition, description.partition);
    take(request.account, description.account);
    take_resources(request.gres.per_job, description.tres_per_job);
    take_resources(request.gres.per_node, description.tres_per_node);
    take_resources(request.gres.per_socket, description.tres_per_socket);
    take_resources(request.gres.per_task, description.tres_per_task);
    take_per_gpu(request.cpus_per_gres, description.cpus_per_tres);
    take_per_gpu(request.memory_per_gres, description.mem_per_tres);
    take(request.min_nodes, description.min_nodes);
    take(request.max_nodes, description.max_nodes);
    take(request.tasks, description.num_tasks);
    take(request.tasks_per_node, description.ntasks_per_node);
    take(request.tasks_per_gpu, description.ntasks_per_tres);
    take(request.tasks_per_socket, description.ntasks_per_socket);
    take(request.sockets_per_node, description.sockets_per_node);
    take(request.cores_per_socket, description.cores_per_socket);
    take(request.threads_per_core, description.threads_per_core);
    take(request.cpus, description.min_cpus);
    take(request.cpus_per_task, description.cpus_per_task);
    take(request.cpus_per_node, description.pn_min_cpus);
    take(request.cpus_per_core, description.threads_per_core);
    // INFINITE16, from --hint=multithread, lifts the cluster's CR_ONE_TASK_PER_CORE.
    if (description.ntasks_per_core != NO_VAL16)
        request.tasks_per_core = description.ntasks_per_core;
    if (description.overcommit != NO_VAL8)
        request.overcommit = description.overcommit != 0;
    take_memory(request, description.pn_min_memory);
    if (description.pn_min_tmp_disk != NO_VAL)
        request.temporary_disk = description.pn_min_tmp_disk;
    if (description.shared != NO_VAL16) {
        request.exclusive = description.shared == JOB_SHARED_NONE;
        request.shuts_others_out = description.shared >= JOB_SHARED_USER;
    }
    // Where the site allows --core-spec, it takes whole nodes.
    if (description.core_spec != NO_VAL16 && (configuration().conf_flags & allows_core_spec) != 0)
        request.exclusive = true;
    if (description.time_limit != NO_VAL)
        request.time_limit = from_minutes(description.time_limit);
    if (description.time_min != NO_VAL)
        request.time_min = description.time_min == 0 ? std::nullopt : from_minutes(description.time_min);
    take(request.nodelist.text, description.req_nodes);
    take(request.exclude.text, description.exc_nodes);
    take(request.constraint, description.features);
    take(request.switches, description.req_switch);
    if (description.contiguous != NO_VAL16)
        request.contiguous = description.contiguous != 0;
    if (description.warn_signal != 0) {
        request.signal = description.warn_signal;
        request.signal_lead = Duration{description.warn_time};
        request.signal_shell = (description.warn_flags & KILL_JOB_BATCH) != 0;
    }
    expand_node_lists(request);
}

JobRequest shown_request(const slurm_job_info_t& job) {
    const auto has = [&](std::uint64_t flag) { return (job.bitflags & flag) != 0; };
    job_desc_msg_t description;
    slurm_init_job_desc_msg(&description);
    description.partition = job.partition;
    description.account = has(USE_DEFAULT_ACCT) ? nullptr : job.account;
    description.tres_per_job = job.tres_per_job;
    description.tres_per_node = job.tres_per_node;
    description.tres_per_socket = job.tres_per_socket;
    description.tres_per_task = job.tres_per_task;
    description.cpus_per_tres = job.cpus_per_tres;
    description.mem_per_tres = job.mem_per_tres;
    description.min_nodes = job.num_nodes;
    description.max_nodes = (job.job_state & JOB_STATE_BASE) == JOB_PENDING ? job.max_nodes : job.num_nodes;
    description.num_tasks = has(JOB_NTASKS_SET) ? job.num_tasks : NO_VAL;
    description.ntasks_per_node = job.ntasks_per_node;
    description.ntasks_per_tres = job.ntasks_per_tres;
    description.ntasks_per_socket = job.ntasks_per_socket;
    description.ntasks_per_core = job.ntasks_per_core;
    description.sockets_per_node = job.sockets_per_node;
    description.cores_per_socket = job.cores_per_socket;
    description.threads_per_core = job.threads_per_core;
    description.min_cpus = job.num_cpus;
    description.cpus_per_task = has(JOB_CPUS_SET) ? job.cpus_per_task : NO_VAL16;
    description.pn_min_cpus = job.pn_min_cpus;
    description.pn_min_memory = has(JOB_MEM_SET) ? job.pn_min_memory : NO_VAL64;
    description.pn_min_tmp_disk = job.pn_min_tmp_disk;
    description.shared = job.shared;
    description.time_limit = job.time_limit;
    description.time_min = job.time_min;
    description.req_nodes = job.req_nodes;
    description.exc_nodes = job.exc_nodes;
    description.features = job.features;
    description.req_switch = job.req_switch;
    description.contiguous = job.contiguous;
    JobRequest request;
    overlay(request, description);
    return request;
}

bool has_spank_variable(const job_desc_msg_t& description, std::string_view name) {
    const std::span variables(description.spank_job_env,
                              description.spank_job_env ? description.spank_job_env_size : 0);
    return std::any_of(variables.begin(), variables.end(),
                       [&](const char* variable) { return variable && cut(variable, '=').first.ends_with(name); });
}

} // namespace gpuresv::slurm
