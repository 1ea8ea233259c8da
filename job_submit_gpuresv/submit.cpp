// A new job: refuse it, hold it for the daemon, or let it pass. It changes nothing but the description, because Slurm
// may make no job of it.
#include "common/gate/routing.h"
#include "common/gate/spank_names.h"
#include "common/slurm/description.h"
#include "job_submit_gpuresv/daemon_link.h"
#include "job_submit_gpuresv/hooks.h"

#include <slurm/slurm_errno.h>

namespace gpuresv {
namespace {

Submission submission_of(const job_desc_msg_t& description) {
    Submission job{
        .user = Uid{description.user_id},
        .scrontab = (description.bitflags & CRON_JOB) != 0 || description.crontab_entry,
        .immediate = description.immediate != 0,
        // libslurm fills this in for every real submission, but not for a question about when one would start.
        .test_only = description.alloc_sid == NO_VAL,
        .at_terminal = slurm::has_spank_variable(description, spank_names::at_terminal)};
    slurm::overlay(job.request, description);
    job.request.account_path = slurmctld_account_path(&description).text;
    job.request.best_effort = slurm::has_spank_variable(description, spank_names::best_effort);
    job.request.no_overstay = slurm::has_spank_variable(description, spank_names::no_overstay);
    if (description.reservation && slurmctld_reservation_kind(description.reservation) == NO_SUCH_RESERVATION)
        job.request.booking = description.reservation;
    else if (description.reservation && !names_cores(description.reservation))
        job.slurm_reservation = description.reservation;
    return job;
}

bool is_parsable(const job_desc_msg_t& description) {
    return (description.submit_line &&
            std::string_view(description.submit_line).find(" --pars") != std::string_view::npos) ||
           (description.script &&
            std::string_view(description.script).find("#SBATCH --parsable") != std::string_view::npos);
}

int refuse(const Reason& reason, std::string& message) {
    message = "gpuresv: " + reason.line();
    return reason.code == Code::NoReservation ? ESLURM_RESERVATION_INVALID : ESLURM_REQUESTED_NODE_CONFIG_UNAVAILABLE;
}

int hold(job_desc_msg_t& description, const Submission& job, std::string& message) {
    auto& daemon = DaemonLink::instance();
    // The job is created just after this hook. A daemon that looks even sooner finds it with its next poll.
    const bool daemon_answers = daemon.wake_for(job.user, job.request.account);
    const auto* snapshot = daemon_answers ? daemon.snapshot() : nullptr;
    const auto answer = daemon.consult(snapshot, [&](const Snapshot* known, const BookingSource& bookings) {
        return check_submission(job, known, bookings, current_time());
    });
    if (answer.refusal)
        return refuse(*answer.refusal, message);
    if (!answer.text.empty() && !is_parsable(description))
        message = "gpuresv: " + answer.text;

    const JobState state{
        .request = job.request, .since = current_time(), .hold = description.priority == 0 ? Hold::owner : Hold::none};
    slurmctld_set_text(&description.admin_comment, with_state(text_of(description.admin_comment), state).c_str());
    if (!job.request.booking.empty())
        slurmctld_set_text(&description.reservation, nullptr);
    // Slurm would otherwise find the booking's own fence in the way.
    if (answer.booking_opens) {
        description.begin_time = std::max(description.begin_time, to_unix(*answer.booking_opens));
        if (const auto guard = any_guard(); !guard.empty())
            slurmctld_set_text(&description.reservation, guard.c_str());
    }
    description.priority = 0;
    expect_held_job(job.user, daemon_answers);
    return SLURM_SUCCESS;
}

// While gpuresv does not enforce. Slurm would refuse the name of a booking, which scripts go on using.
int let_pass(job_desc_msg_t& description) {
    auto& daemon = DaemonLink::instance();
    if (description.reservation &&
        daemon.consult(daemon.snapshot(), std::bind_front(named_booking, submission_of(description))))
        slurmctld_set_text(&description.reservation, nullptr);
    return SLURM_SUCCESS;
}

} // namespace

void confine(job_desc_msg_t& description, const JobRequest& asked, const JobRequest& allowed) {
    if (allowed.exclude != asked.exclude)
        slurmctld_set_text(&description.exc_nodes, slurm::compress_hosts(allowed.exclude.text).c_str());
    if (allowed.cpus_per_node != asked.cpus_per_node)
        description.pn_min_cpus = static_cast<std::uint16_t>(allowed.cpus_per_node);
    if (allowed.cpus_per_task != asked.cpus_per_task)
        description.cpus_per_task = static_cast<std::uint16_t>(allowed.cpus_per_task);
    if (allowed.cpus != asked.cpus)
        description.min_cpus = static_cast<std::uint32_t>(allowed.cpus);
    if (slurm::memory_of(allowed) != slurm::memory_of(asked))
        description.pn_min_memory = slurm::memory_of(allowed);
}

int on_submit(job_desc_msg_t& description, std::string& message) {
    // No job brings a state with it, whoever wrote the comment.
    if (description.admin_comment)
        slurmctld_set_text(&description.admin_comment, without_state(description.admin_comment).c_str());
    auto& daemon = DaemonLink::instance();
    if (daemon.mode() != Mode::enforce)
        return let_pass(description);
    const auto reservation = text_of(description.reservation);
    if (names_own_reservation(reservation))
        return refuse(
            {Code::NoReservation, "",
             quote(reservation) + " is gpuresv's own. Name your booking instead, as 'gpuresv list' shows it."},
            message);
    if (names_whole_nodes(reservation))
        return SLURM_SUCCESS;

    const auto job = submission_of(description);
    // A scrontab job cannot be changed once a node is booked.
    const auto allowed = job.scrontab ? ungated(job.request, daemon.cluster()) : ungated_here(job.request);
    if (!allowed)
        return hold(description, job, message);
    if (const auto answer = names_gpus(job.request)
                                ? std::nullopt
                                : daemon.consult(daemon.snapshot(), std::bind_front(check_gpuless, std::cref(job)))) {
        // Slurm hands an option of one component on to the others.
        if (description.het_job_offset == NO_VAL)
            return refuse(answer->refusal.value(), message);
        if (!job.request.booking.empty())
            slurmctld_set_text(&description.reservation, nullptr);
    }
    confine(description, job.request, *allowed);
    // Slurm lets nobody change a scrontab job, so nothing could be put back.
    if (*allowed != job.request && !job.scrontab)
        slurmctld_set_text(&description.admin_comment,
                           with_asked(text_of(description.admin_comment), job.request).c_str());
    return SLURM_SUCCESS;
}

} // namespace gpuresv
