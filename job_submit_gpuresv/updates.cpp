// Guards the gate against updates. Slurm may apply any part of an update and refuse the rest, so no update is taken at
// its word: the job is held, and its request is read from the record afterwards.
#include "common/gate/routing.h"
#include "common/slurm/description.h"
#include "job_submit_gpuresv/daemon_link.h"
#include "job_submit_gpuresv/gated_record.h"
#include "job_submit_gpuresv/hooks.h"

#include <slurm/slurm_errno.h>

namespace gpuresv {
namespace {

// The parts of an update that gpuresv takes over from Slurm for a gated job.
//
// Slurm uses one description for all tasks of an array, so what is taken out for one is kept in `script`, which no
// update reads, and put back for the next.
class TakenOver {
public:
    explicit TakenOver(job_desc_msg_t& description) : description_(description) {
        const auto kept = text_of(description.script);
        if (!kept.starts_with(mark))
            return;
        const auto [priority, reservation] = cut(std::string_view(kept).substr(mark.size()), '=');
        description.priority = parse_number<std::uint32_t>(priority).value_or(description.priority);
        if (!reservation.empty())
            slurmctld_set_text(&description.reservation, std::string(reservation).c_str());
        slurmctld_set_text(&description.script, nullptr);
    }

    void take(bool priority, bool reservation) {
        const auto kept = std::string(mark) + (priority ? std::to_string(description_.priority) : "") + '=' +
                          (reservation ? text_of(description_.reservation) : "");
        slurmctld_set_text(&description_.script, kept.c_str());
        if (priority)
            description_.priority = NO_VAL;
        if (reservation)
            slurmctld_set_text(&description_.reservation, nullptr);
    }

private:
    static constexpr std::string_view mark = "gpuresv-update:";
    job_desc_msg_t& description_;
};

int change_hold(JobState& state, const job_desc_msg_t& description, bool by_operator) {
    if (description.priority == 0) {
        const bool as_administrator = by_operator && description.alloc_sid != ALLOC_SID_USER_HOLD;
        if (by_operator || state.hold == Hold::none)
            state.hold = as_administrator ? Hold::administrator : Hold::owner;
    } else if (description.priority == INFINITE) {
        // Nobody lifts gpuresv's own hold.
        if (state.hold == Hold::none || (state.hold == Hold::administrator && !by_operator))
            return ESLURM_ACCESS_DENIED;
        state.hold = Hold::none;
        state.priority = 0;
    }
    return SLURM_SUCCESS;
}

int update_gated(job_desc_msg_t& description, GatedRecord& job, uint32_t uid, TakenOver& taken) {
    auto& state = *job.state;
    const bool by_operator = slurmctld_is_operator(uid);
    const auto reservation = text_of(description.reservation);
    const bool names_booking =
        job.view.pending && description.reservation &&
        (reservation.empty() || slurmctld_reservation_kind(description.reservation) == NO_SUCH_RESERVATION);
    if (job.view.pending && description.reservation && !names_booking && !names_whole_nodes(reservation) &&
        !names_cores(reservation))
        return ESLURM_RESERVATION_ACCESS;

    if (job.view.pending) {
        job.hold();
        state.stale = true;
        ++state.revision;
    }
    int result = change_hold(state, description, by_operator);
    // `scontrol release` on an array also reaches its running tasks.
    if (job.view.running)
        result = SLURM_SUCCESS;
    if (result == SLURM_SUCCESS) {
        // Slurm judges a new limit by the one that the job has.
        if (job.view.running && (description.time_limit != NO_VAL || description.end_time != 0))
            job.unpin_time_limit();
        job.forget_pins_set_by(description);
        if (description.reservation && job.view.pending)
            state.request.booking = names_booking ? reservation : "";
        if (description.account && job.view.pending)
            state.request.account = description.account;
        // The user's own start time is not to be replaced by that of a requeue.
        if (description.begin_time != 0 && job.view.pending && !job.view.completing)
            state.grant.reset();
        // Under priority/basic a change of nice lifts any hold, unless the job has that value already.
        if (description.nice != NO_VAL && (by_operator || description.nice >= NICE_OFFSET))
            record_set_nice(job.record, description.nice);
        const bool holds_or_releases = description.priority == 0 || description.priority == INFINITE;
        // Slurm would refuse a priority for a held job. It still does for anyone but an operator.
        const bool sets_priority =
            !holds_or_releases && description.priority != NO_VAL && by_operator && job.view.pending;
        if (sets_priority)
            state.priority = description.priority;
        taken.take(holds_or_releases || sets_priority, names_booking && !reservation.empty());
    }
    job.save();
    if (description.admin_comment)
        slurmctld_set_text(&description.admin_comment, with_state(description.admin_comment, state).c_str());
    DaemonLink::instance().wake_for(Uid{job.view.user_id});
    return result;
}

// Whether the job is left needing the gate if Slurm stops anywhere on its way from one request to the other.
bool fails_halfway(const JobRequest& before, const JobRequest& after) {
    auto halfway = before;
    const auto fails_after = [&](auto... parts) {
        if (((before.*parts == after.*parts) && ...))
            return false;
        ((halfway.*parts = after.*parts), ...);
        return ungated_here(halfway) != halfway;
    };
    using Part = JobRequest;
    // In the order in which Slurm applies them.
    return fails_after(&Part::exclude) || fails_after(&Part::nodelist) || fails_after(&Part::partition) ||
           fails_after(&Part::cpus, &Part::cpus_per_node, &Part::cpus_per_task) ||
           fails_after(&Part::min_nodes, &Part::max_nodes) || fails_after(&Part::tasks) ||
           fails_after(&Part::memory_per_node, &Part::memory_per_cpu) || fails_after(&Part::constraint);
}

// Whether a waiting job that has no state needs the gate, as it is or as the update may leave it.
bool needs_gate(const job_desc_msg_t& description, const GatedRecord& job, const JobRequest& before,
                const JobRequest& wanted) {
    // What let it pass may be gone: its reservation has ended, or its partition has come to be managed.
    if (!passes_as(job, before))
        return true;
    if (wanted == before && !description.reservation)
        return false;
    auto allowed = ungated_here(wanted);
    if (!allowed || names_gpus(before) || names_gpus(wanted) || before.exclusive || wanted.exclusive)
        return true;
    slurm::expand_node_lists(*allowed);
    return fails_halfway(before, *allowed);
}

// Replacing the comment neither brings a state nor loses what the job asked for.
void keep_marks(job_desc_msg_t& description, const GatedRecord& job) {
    if (const auto* comment = description.admin_comment)
        slurmctld_set_text(&description.admin_comment,
                           (job.asked ? with_asked(comment, *job.asked) : without_state(comment)).c_str());
}

int update_ungated(job_desc_msg_t& description, GatedRecord& job, uint32_t uid, TakenOver& taken) {
    keep_marks(description, job);
    if (DaemonLink::instance().mode() != Mode::enforce)
        return SLURM_SUCCESS;
    const auto before = job.recorded_request();
    // Out of its reservation, a running job would keep GPUs that it never asked gpuresv for.
    if (job.view.running)
        return description.reservation && !ungated_here(before) && !slurmctld_is_operator(uid)
                   ? ESLURM_RESERVATION_ACCESS
                   : SLURM_SUCCESS;
    auto wanted = before;
    slurm::overlay(wanted, description);
    if (needs_gate(description, job, before, wanted)) {
        job.start_gating();
        return update_gated(description, job, uid, taken);
    }
    if (job.asked)
        slurm::overlay(*job.asked, description);
    if (description.reservation || (wanted != before && !names_whole_nodes(text_of(job.view.reservation))))
        job.confine(description, wanted, ungated_here(wanted).value_or(wanted));
    if (job.asked) {
        job.save();
        keep_marks(description, job);
    }
    return SLURM_SUCCESS;
}

} // namespace

int on_update(job_desc_msg_t& description, job_record* record, uint32_t uid) {
    TakenOver taken(description);
    if (names_own_reservation(text_of(description.reservation)))
        return ESLURM_RESERVATION_ACCESS;
    GatedRecord job(record);
    if (!job.view.pending && !job.view.running)
        return SLURM_SUCCESS;
    return job.state ? update_gated(description, job, uid, taken) : update_ungated(description, job, uid, taken);
}

} // namespace gpuresv
