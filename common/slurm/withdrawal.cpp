#include "common/slurm/withdrawal.h"

#include "common/slurm/description.h"
#include "common/slurm/job_calls.h"
#include "common/slurm/reservations.h"

#include <slurm/slurm_errno.h>
#include <span>

namespace gpuresv::slurm {
namespace {

struct MarkedJob {
    const slurm_job_info_t* info;
    std::optional<JobState> state;

    bool is_pending() const { return (info->job_state & JOB_STATE_BASE) == JOB_PENDING; }
    Time since() const { return state ? state->since : from_unix(info->submit_time); }
};

// Running ones first, so that none is stopped meanwhile. The rest in their order, which priority/basic then keeps.
std::vector<MarkedJob> marked_jobs(const job_info_msg_t& jobs) {
    std::vector<MarkedJob> marked;
    for (const auto& info : std::span(jobs.job_array, jobs.record_count))
        if (const auto comment = text_of(info.admin_comment);
            (info.job_state & JOB_STATE_BASE) <= JOB_SUSPENDED && comment != without_state(comment))
            marked.push_back({&info, read_state(comment)});
    const auto rank = [](const MarkedJob& job) { return std::tuple{job.is_pending(), job.since(), id_of(*job.info)}; };
    std::sort(marked.begin(), marked.end(),
              [&](const auto& left, const auto& right) { return rank(left) < rank(right); });
    return marked;
}

// As much as an ordinary update can do. Returns whether that was all.
bool dismiss_without_plugin(const MarkedJob& job, bool plugin_is_loaded) {
    auto comment = without_state(job.info->admin_comment);
    auto state = job.state.value_or(JobState{});
    std::string none;
    job_desc_msg_t update;
    slurm_init_job_desc_msg(&update);
    update.admin_comment = comment.data();
    // Now a site's own job_submit plugin judges the update, and many let only root through. A plugin of ours that is
    // loaded needs the job's owner in this field, to see that it cannot read the record.
    if (!plugin_is_loaded)
        update.user_id = 0;
    if (text_of(job.info->resv_name).starts_with(own_prefix))
        update.reservation = none.data();
    // Slurm keeps a suspended job at priority 0 itself.
    if (job.state && job.info->priority == 0 && (job.info->job_state & JOB_STATE_BASE) != JOB_SUSPENDED)
        update.priority = state.hold == Hold::none ? INFINITE : 0;
    if (state.hold == Hold::owner)
        update.alloc_sid = ALLOC_SID_USER_HOLD;
    if (state.has_pin(Pin::time_limit) && !state.request.time_min)
        update.time_limit = to_minutes(state.request.time_limit);
    if (state.has_pin(Pin::nodelist) && job.is_pending())
        update.req_nodes = state.request.nodelist.text.data();
    update_record(job.info->job_id, update);
    return job.state ? state.pinned == 0 : !job.is_pending();
}

void dismiss(const MarkedJob& job, bool has_plugin, Withdrawal& done) {
    try {
        if (has_plugin)
            return send_order(id_of(*job.info), job.info->job_id,
                              {.kind = Order::Kind::dismiss, .attempt = job.info->restart_cnt});
    } catch (const Error& error) {
        if (error.code != ESLURM_PLUGIN_INVALID)
            throw;
    }
    if (!dismiss_without_plugin(job, has_plugin))
        done.narrowed.push_back(id_of(*job.info).text());
}

void dismiss_jobs(Withdrawal& done) {
    slurm_conf_t* raw_settings = nullptr;
    check(slurm_load_ctl_conf(0, &raw_settings), "read Slurm's configuration");
    const Owned<slurm_conf_t, free_configuration> settings(raw_settings);
    job_info_msg_t* raw = nullptr;
    check(slurm_load_jobs(0, &raw, SHOW_ALL | SHOW_LOCAL), "read Slurm's jobs");
    const Owned<job_info_msg_t, free_jobs> jobs(raw);
    for (const auto& job : marked_jobs(*jobs)) {
        const auto name = "Job " + id_of(*job.info).text();
        try {
            dismiss(job, has_gpuresv(*settings), done);
            ++done.jobs;
        } catch (const Error& error) {
            if (is_silence(error))
                throw;
            if (error.code == ESLURM_DISABLED)
                done.left.push_back(name + ": the plugin in slurmctld still enforces.");
            else if (error.code == ESLURM_TRANSITION_STATE_NO_UPDATE)
                done.left.push_back(name + ": Slurm is still clearing its last attempt off its nodes.");
            else if (error.code != ESLURM_JOB_FINISHED && error.code != ESLURM_INVALID_JOB_ID)
                done.left.push_back(name + ": " + error.cause() + '.');
        }
    }
    if (const auto others = job_submit_plugins(*settings);
        !done.left.empty() && !others.empty() && !has_gpuresv(*settings))
        done.left.push_back("The job_modify hook of " + join(others) +
                            " may be refusing these changes. gpuresv's plugin gets past it, so first set "
                            "JobSubmitPlugins=" +
                            join(others, ",") + ",gpuresv in slurm.conf and restart slurmctld.");
}

void delete_reservations(Withdrawal& done) {
    reserve_info_msg_t* raw = nullptr;
    check(slurm_load_reservations(0, &raw), "read Slurm's reservations");
    const Owned<reserve_info_msg_t, free_reservations> reservations(raw);
    for (const auto& info : std::span(reservations->reservation_array, reservations->record_count)) {
        const auto name = text_of(info.name);
        if (!name.starts_with(own_prefix))
            continue;
        try {
            delete_reservation(name);
            ++done.reservations;
        } catch (const Error& error) {
            if (error.code != ESLURM_RESERVATION_INVALID)
                done.left.push_back("Reservation " + name + ": " + error.cause() + '.');
        }
    }
}

} // namespace

Withdrawal withdraw() {
    Withdrawal done;
    dismiss_jobs(done);
    delete_reservations(done);
    return done;
}

} // namespace gpuresv::slurm
