// Carries out the daemon's orders. Each is checked against the job as it is now, which may not be as the daemon saw it.
#include "common/gate/routing.h"
#include "job_submit_gpuresv/daemon_link.h"
#include "job_submit_gpuresv/gated_record.h"
#include "job_submit_gpuresv/hooks.h"

#include <slurm/slurm_errno.h>

namespace gpuresv {
namespace {

constexpr int outdated = ESLURM_TRANSITION_STATE_NO_UPDATE;

void leave_guard(job_desc_msg_t& description, const GatedRecord& job) {
    if (names_own_reservation(text_of(job.view.reservation)))
        slurmctld_set_text(&description.reservation, "");
}

// Slurm keeps a requeued job waiting for two minutes. After a stop, its next attempt needs only a later second.
// Otherwise a node may have failed, and for ten seconds Slurm tries to send it a kill that would hit the next attempt.
time_t rest_after_requeue(const GatedRecord& job) {
    return job.state->ended_attempt == job.view.restart_cnt - 1 ? 1 : 12;
}

// For a waiting job that is held again and has left its nodes. Returns Slurm's error code for its lists of resources.
int undo_release(job_desc_msg_t& description, GatedRecord& job) {
    record_finish_requeue(job.record);
    if (std::exchange(job.state->grant, std::nullopt))
        description.begin_time = record_view(job.record).submit_time + rest_after_requeue(job);
    leave_guard(description, job);
    return job.unpin(description);
}

int gate(const Order& order, job_desc_msg_t& description, GatedRecord& job) {
    if (!job.view.pending)
        return outdated;
    if (!job.state) {
        const auto request = job.recorded_request();
        if (passes_as(job, request) == request)
            return SLURM_SUCCESS;
        job.start_gating();
    }
    auto& state = *job.state;
    job.hold(nullptr);
    if (job.view.completing)
        return SLURM_SUCCESS;
    if (order.drop_booking && order.revision == state.revision)
        state.request.booking.clear();
    const bool gres_is_as_listed = undo_release(description, job) == SLURM_SUCCESS;
    record_test_dependencies(job.record);
    state.stale = false;

    // An update may have left it with no way to a managed GPU.
    if (const auto allowed = passes_as(job, state.request); allowed && gres_is_as_listed) {
        job.confine(description, state.request, *allowed);
        if (job.stop_gating())
            description.priority = INFINITE;
    }
    return SLURM_SUCCESS;
}

int dismiss(job_desc_msg_t& description, GatedRecord& job) {
    if (job.view.completing || (!job.view.pending && !job.view.running))
        return outdated;
    if (job.asked && job.view.pending)
        job.unconfine(description);
    job.asked.reset();
    if (!job.state)
        return SLURM_SUCCESS;
    if (job.view.pending) {
        job.hold(nullptr);
        undo_release(description, job);
    } else {
        leave_guard(description, job);
        job.unpin_running();
    }
    if (job.stop_gating())
        record_release(job.record);
    return SLURM_SUCCESS;
}

int explain(const Order& order, GatedRecord& job) {
    if (!job.view.pending || !job.state || job.state->grant)
        return outdated;
    job.hold(order.reason.c_str());
    return SLURM_SUCCESS;
}

void explain_to_others(const Order& order) {
    for (const auto& [number, attempt] : order.others)
        if (auto* record = slurmctld_find_record(number))
            if (GatedRecord job(record); job.view.restart_cnt == attempt && explain(order, job) == SLURM_SUCCESS)
                job.save();
}

int release(const Order& order, job_desc_msg_t& description, GatedRecord& job) {
    auto& state = job.state;
    if (!job.view.pending || !job.view.held || !state || state->stale || state->revision != order.revision ||
        state->hold != Hold::none || state->grant || !order.grant || !order.pinned)
        return outdated;
    job.hold("");
    if (const int result = job.pin(description, *order.pinned); result != SLURM_SUCCESS)
        return result;
    state->grant = order.grant;
    job.mark_steps();
    if (!order.guard.empty() && slurmctld_reservation_kind(order.guard.c_str()) != NO_SUCH_RESERVATION)
        slurmctld_set_text(&description.reservation, order.guard.c_str());
    // Slurm lifts the hold only after it has accepted all of the above.
    description.priority = INFINITE;
    return SLURM_SUCCESS;
}

// So that it does not hang on the daemon's first update, which never comes if the daemon has died.
void settle_time_limits(const GatedRecord& job) {
    for (auto* record : job.components()) {
        if (GatedRecord component(record); component.view.running && component.state) {
            component.settle_time_limit();
            component.save();
        }
    }
}

int update(const Order& order, job_desc_msg_t& description, GatedRecord& job) {
    if (!job.view.running)
        return outdated;
    if (!job.state) {
        if (passes_as(job, job.recorded_request()))
            return SLURM_SUCCESS;
        job.start_gating();
        job.mark_steps();
    }
    job.state->grant = order.grant;
    job.settle_time_limit();
    // A requeue calls no plugin, but keeps this hold.
    record_hold(job.record, nullptr);
    leave_guard(description, job);
    // The job may requeue itself on the signal.
    if (order.grant->signal_due || order.grant->deadline)
        record_append_output(job.record);
    return SLURM_SUCCESS;
}

int end(const Order& order, GatedRecord& job) {
    if (!job.view.running || (!job.state && !order.requeue))
        return outdated;
    // It was dismissed too late: it has left on the signal, and must not look as if it had succeeded.
    if (!job.state)
        return record_preempt(job.record, *order.requeue);
    auto& state = *job.state;
    state.ended_attempt = job.view.restart_cnt;
    state.reason = state.grant && state.grant->deadline && state.grant->warning ? state.grant->warning->message
                                                                                : "Preempted: stopped by gpuresv";
    // Saved first, so that it is in the accounting record that the ending writes.
    job.save();
    record_hold(job.record, nullptr);
    record_append_output(job.record);
    return record_preempt(job.record, !state.request.no_overstay);
}

} // namespace

int on_order(const Order& order, job_desc_msg_t& description, job_record* record) {
    slurmctld_set_text(&description.admin_comment, nullptr);
    // It runs once this update has ended. Even an outdated order may be the last after others.
    if (order.kind == Order::Kind::release && !order.more_follow)
        slurmctld_wake_scheduler();
    // What the daemon decided while it still enforced is void, but a node that has signalled a job is heard.
    const bool enforcing = DaemonLink::instance().mode() == Mode::enforce;
    if (enforcing)
        explain_to_others(order);
    GatedRecord job(record);
    if (order.attempt != job.view.restart_cnt)
        return outdated;
    if (order.kind == Order::Kind::update && !order.grant) {
        settle_time_limits(job);
        return SLURM_SUCCESS;
    }
    if (enforcing && order.kind == Order::Kind::dismiss)
        return ESLURM_DISABLED;
    if (!enforcing && order.kind != Order::Kind::dismiss && !order.requeue)
        return outdated;
    int result = outdated;
    switch (order.kind) {
    case Order::Kind::gate:
        result = gate(order, description, job);
        break;
    case Order::Kind::explain:
        result = explain(order, job);
        break;
    case Order::Kind::release:
        result = release(order, description, job);
        break;
    case Order::Kind::update:
        result = update(order, description, job);
        break;
    case Order::Kind::end:
        result = end(order, job);
        break;
    case Order::Kind::dismiss:
        result = dismiss(description, job);
        break;
    }
    if (result != outdated)
        job.save();
    return result;
}

} // namespace gpuresv
