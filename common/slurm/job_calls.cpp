#include "common/slurm/job_calls.h"

#include "common/slurm/library.h"
#include "common/slurm/release.h"

#include <slurm/slurm_errno.h>
#include <span>

namespace gpuresv::slurm {
namespace {

// How a call names a job.
auto key_of(std::uint32_t record) {
#if SLURM_SINCE(26, 5)
    return slurm_step_id_t{.job_id = record, .step_het_comp = NO_VAL, .step_id = NO_VAL};
#else
    return record;
#endif
}

void address(job_desc_msg_t& update, std::uint32_t record) {
#if SLURM_SINCE(25, 11)
    update.step_id.job_id = record;
#else
    update.job_id = record;
#endif
}

void with_job(std::uint32_t record, const auto& use) {
    job_info_msg_t* raw = nullptr;
    const int result = slurm_load_job(&raw, key_of(record), SHOW_ALL | SHOW_LOCAL);
    if (result != SLURM_SUCCESS && errno == ESLURM_INVALID_JOB_ID)
        return;
    check(result, "read job " + std::to_string(record));
    const Owned<job_info_msg_t, free_jobs> jobs(raw);
    for (const auto& job : std::span(jobs->job_array, jobs->record_count))
        if (job.job_id == record)
            use(job);
}

} // namespace

void send_order(const JobId& job, std::uint32_t record, const Order& order) {
    auto text = order_text(order);
    auto task = job.text();
    job_desc_msg_t update;
    slurm_init_job_desc_msg(&update);
    update.admin_comment = text.data();
    const auto confirm = [&](int result) {
        // Slurm says this of any update to a job that its partition shuts out, but only after the plugin has acted.
        if (order.kind == Order::Kind::release ||
            (result > 0 ? result : errno) != ESLURM_REQUESTED_PART_CONFIG_UNAVAILABLE)
            check(result, "update job " + task);
    };
    // A number reaches one record. As a string it would reach a whole array, or every component.
    if (record != 0) {
        address(update, record);
        return confirm(slurm_update_job(&update));
    }
    update.job_id_str = task.data();
    job_array_resp_msg_t* raw = nullptr;
    confirm(slurm_update_job2(&update, &raw));
    const Owned<job_array_resp_msg_t, slurm_free_job_array_resp> response(raw);
    if (response && response->job_array_count > 0)
        confirm(static_cast<int>(response->error_code[0]));
}

void update_record(std::uint32_t record, job_desc_msg_t update) {
    std::string mark(own_update_mark);
    update.script = mark.data();
    address(update, record);
    check(slurm_update_job(&update), "update job " + std::to_string(record));
}

void notify(std::uint32_t record, const std::string& line) {
    auto text = "gpuresv: " + line;
    check(slurm_notify_job(key_of(record), text.data()), "notify job " + std::to_string(record));
}

std::string load_reason(std::uint32_t record) {
    std::string reason;
    with_job(record, [&](const slurm_job_info_t& job) { reason = reason_of(job); });
    return reason;
}

bool is_running(std::uint32_t record, int attempt) {
    bool running = false;
    with_job(record, [&](const slurm_job_info_t& job) {
        const auto state = job.job_state & JOB_STATE_BASE;
        running = job.restart_cnt == attempt && (state == JOB_RUNNING || state == JOB_SUSPENDED);
    });
    return running;
}

std::optional<GatedJob> load_gated_job(std::uint32_t record) {
    std::optional<GatedJob> found;
    with_job(record, [&](const slurm_job_info_t& job) {
        if (auto state = read_state(text_of(job.admin_comment)))
            found = {.id = id_of(job),
                     .user = Uid{job.user_id},
                     .attempt = job.restart_cnt,
                     .batch = job.batch_flag != 0,
                     .spread = job.num_nodes > 1 || job.het_job_id != 0,
                     // The daemon's first update holds the job.
                     .limit_in_doubt = job.priority != 0 && (state->has_pin(Pin::time_limit) || job.het_job_id != 0),
                     .state = std::move(*state)};
    });
    return found;
}

} // namespace gpuresv::slurm
