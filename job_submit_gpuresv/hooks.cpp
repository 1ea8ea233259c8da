// The boundary to C. Whatever goes wrong inside, slurmctld goes on and no GPU job gets through.
#include "job_submit_gpuresv/hooks.h"

#include "common/doctor/stamp.h"
#include "common/slurm/library.h"
#include "job_submit_gpuresv/daemon_link.h"
#include "job_submit_gpuresv/own_thread.h"
#include "job_submit_gpuresv/site_plugins.h"

#include <mutex>
#include <slurm/slurm_errno.h>

namespace {

using namespace gpuresv;

constexpr std::size_t longest_text = 1024;

// Without a record that can be read, only updates that cannot lift a hold or add GPUs are let through.
int on_unreadable_record(const job_desc_msg_t& description) {
    static bool reported = false;
    if (!std::exchange(reported, true))
        slurmctld_log_error("job_submit_gpuresv.so was built for another layout of Slurm's job record. It changes no "
                            "job, and GPU jobs stay held. "
                            "Rebuild gpuresv with the source of exactly this Slurm release.");
    if (DaemonLink::instance().mode() != Mode::enforce)
        return read_order(text_of(description.admin_comment)) ? ESLURM_PLUGIN_INVALID : SLURM_SUCCESS;
    const bool lifts = (description.priority != NO_VAL && description.priority != 0) || description.nice != NO_VAL ||
                       description.admin_comment;
    const bool adds = description.tres_per_job || description.tres_per_node || description.tres_per_socket ||
                      description.tres_per_task || description.partition || description.reservation;
    return lifts || adds ? ESLURM_PLUGIN_INVALID : SLURM_SUCCESS;
}

// From 24.11 Slurm runs the hook for several submissions at once, and each may replace the snapshot that the others
// read.
std::mutex one_at_a_time;

int alone_and_without_exceptions(const auto& hook) noexcept {
    return without_exceptions([&] {
        const std::lock_guard lock(one_at_a_time);
        DaemonLink::instance().begin_hook();
        return hook();
    });
}

// The first option whose text is too long, or null. Slurm would refuse it too, but only after the plugins have read it
// under its locks, and not at all once a booking's name has moved into the comment.
const char* overlong_option(const job_desc_msg_t& description) {
    for (const auto& [option, text] : {std::pair{"--account", description.account},
                                       {"--partition", description.partition},
                                       {"--reservation", description.reservation},
                                       {"--constraint", description.features},
                                       {"--gres", description.tres_per_node},
                                       {"--gpus", description.tres_per_job},
                                       {"--gpus-per-socket", description.tres_per_socket},
                                       {"--gpus-per-task", description.tres_per_task},
                                       {"--cpus-per-gpu", description.cpus_per_tres},
                                       {"--mem-per-gpu", description.mem_per_tres}})
        if (text && std::string_view(text).size() > longest_text)
            return option;
    return nullptr;
}

int refuse_overlong(const std::string& option, std::string& message) {
    const auto detail = option + " has more than the " + counted(longest_text, "character") + " that Slurm takes.";
    message = "gpuresv: " + Reason{Code::RequestInfeasible, "", detail}.line();
    return ESLURM_PATHNAME_TOO_LONG;
}

} // namespace

void gpuresv_load() { log_exceptions(site_plugins::on_load); }
void gpuresv_unload() { log_exceptions(site_plugins::on_unload); }

int gpuresv_site_submit(job_desc_msg_t* description, uint32_t uid, char** message) {
    return without_exceptions([&] { return site_plugins::judge_submission(*description, uid, message); });
}

int gpuresv_site_modify(job_desc_msg_t* description, job_record* record, uint32_t uid, char** message) {
    return without_exceptions([&] { return site_plugins::judge_update(*description, record, uid, message); });
}

int gpuresv_submit(job_desc_msg_t* description, uint32_t /*uid*/, char** message) {
    return alone_and_without_exceptions([&] {
        std::string text;
        const auto* overlong = overlong_option(*description);
        const int result = overlong ? refuse_overlong(overlong, text) : on_submit(*description, text);
        // An earlier plugin may have something to say as well.
        if (!text.empty() && message)
            slurmctld_set_text(message, (text_of(*message) + (*message ? "\n" : "") + text).c_str());
        return result;
    });
}

int gpuresv_modify(job_desc_msg_t* description, job_record* record, uint32_t uid) {
    return alone_and_without_exceptions([&]() -> int {
        if (overlong_option(*description))
            return ESLURM_PATHNAME_TOO_LONG;
        if (!record_layout_matches(record, description, uid))
            return on_unreadable_record(*description);
        // Slurm 22.05 checks this only after the plugins have run.
        if (!record_may_be_changed_by(record, uid))
            return ESLURM_USER_ID_MISSING;
        const auto order =
            slurmctld_is_super_user(uid) ? read_order(text_of(description->admin_comment)) : std::nullopt;
        return order ? on_order(*order, *description, record) : on_update(*description, record, uid);
    });
}
