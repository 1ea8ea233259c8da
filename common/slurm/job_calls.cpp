#include "common/slurm/job_calls.h"

#include "common/slurm/library.h"

#include <slurm/slurm_errno.h>
#include <span>

namespace gpuresv::slurm {
namespace {

void with_job(std::uint32_t record, const auto& use) {
    job_info_msg_t* raw = nullptr;
    const int result = slurm_load_job(&raw, record, SHOW_ALL | SHOW_LOCAL);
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
    // A number reaches one record. As a string it would reach a whole array, or every component.
    if (record != 0) {
        update.job_id = record;
        return check(slurm_update_job(&update), "update job " + task);
    }
    update.job_id_str = task.data();
    job_array_resp_msg_t* raw = nullptr;
    check(slurm_update_job2(&update, &raw), "update job " + task);
    const Owned<job_array_resp_msg_t, slurm_free_job_array_resp> response(raw);
    if (response && response->job_array_count > 0)
        check(static_cast<int>(response->error_code[0]), "update job " + task);
}

void notify(std::uint32_t record, const std::string& line) {
    auto text = "gpuresv: " + line;
    check(slurm_notify_job(record, text.data()), "notify job " + std::to_string(record));
}

std::string load_reason(std::uint32_t record) {
    std::string reason;
    with_job(record, [&](const slurm_job_info_t& job) { reason = reason_of(job); });
    return reason;
}

std::optional<GatedJob> load_gated_job(std::uint32_t record) {
    std::optional<GatedJob> found;
    std::uint32_t leader = 0;
    with_job(record, [&](const slurm_job_info_t& job) {
        leader = job.het_job_id == record ? 0 : job.het_job_id;
        if (auto state = read_state(text_of(job.admin_comment)))
            found = {id_of(job), job.restart_cnt, job.batch_flag != 0, static_cast<int>(job.num_nodes),
                     std::move(*state)};
    });
    if (found && found->batch && leader != 0)
        with_job(leader, [&](const slurm_job_info_t& job) {
            found->batch = read_state(text_of(job.admin_comment)).has_value();
        });
    return found;
}

} // namespace gpuresv::slurm
