// Carries out the daemon's orders. Each is checked against the job as it is now, which may not be as the daemon saw it.
#include "common/gate/routing.h"
#include "job_submit_gpuresv/corrections.h"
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

// A job that was there before gpuresv gets a state with its first order, unless it can have no managed GPU.
void gate_if_new(const Order& order, GatedRecord& job) {
    if (order.kind == Order::Kind::gate && job.view.pending) {
        if (const auto request = job.recorded_request(); passes_as(job, request) != request)
            job.start_gating();
    } else if (order.kind == Order::Kind::update && job.view.running && !passes_as(job, job.recorded_request())) {
        job.start_gating();
        job.mark_steps();
    }
}

// For a waiting job that is held again and has left its nodes. Returns Slurm's error code for its lists of resources.
int undo_release(const OrderEffect& effect, job_desc_msg_t& description, GatedRecord& job) {
    record_finish_requeue(job.record);
    if (effect.rest)
        description.begin_time = record_view(job.record).submit_time + effect.rest->count();
    leave_guard(description, job);
    return job.unpin(description);
}

int gate(const OrderEffect& effect, job_desc_msg_t& description, GatedRecord& job) {
    if (!job.state)
        return SLURM_SUCCESS;
    const auto& state = *job.state;
    record_hold(job.record, nullptr);
    if (job.view.completing)
        return SLURM_SUCCESS;
    const bool gres_is_as_listed = undo_release(effect, description, job) == SLURM_SUCCESS;
    record_test_dependencies(job.record);

    // An update may have left it with no way to a managed GPU.
    if (const auto allowed = passes_as(job, state.request); allowed && gres_is_as_listed) {
        job.confine(description, state.request, *allowed);
        if (job.stop_gating())
            description.priority = INFINITE;
    }
    return SLURM_SUCCESS;
}

int dismiss(const OrderEffect& effect, job_desc_msg_t& description, GatedRecord& job) {
    if (job.asked && job.view.pending)
        job.unconfine(description);
    job.asked.reset();
    if (!job.state)
        return SLURM_SUCCESS;
    if (job.view.pending) {
        record_hold(job.record, nullptr);
        undo_release(effect, description, job);
    } else {
        leave_guard(description, job);
        job.unpin_running();
    }
    if (job.stop_gating())
        record_release(job.record);
    return SLURM_SUCCESS;
}

int release(const Order& order, job_desc_msg_t& description, GatedRecord& job) {
    record_hold(job.record, "");
    if (const int result = job.pin(description, *order.pinned); result != SLURM_SUCCESS) {
        job.state->grant.reset();
        return result;
    }
    job.mark_steps();
    record_end_switch_wait(job.record);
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
    if (!job.state)
        return SLURM_SUCCESS;
    job.settle_time_limit();
    // A requeue calls no plugin, but keeps this hold.
    record_hold(job.record, nullptr);
    leave_guard(description, job);
    // The job may requeue itself on the signal.
    if (order.grant->signal_due || order.grant->deadline)
        record_append_output(job.record);
    return SLURM_SUCCESS;
}

int end(const OrderEffect& effect, GatedRecord& job) {
    // Without a state it was dismissed too late: it has left on the signal, and must not look as if it had succeeded.
    if (job.state) {
        // Saved first, so that it is in the accounting record that the ending writes.
        job.save();
        record_hold(job.record, nullptr);
        record_append_output(job.record);
    }
    return record_preempt(job.record, effect.requeue);
}

int carry_out(const Order& order, job_desc_msg_t& description, GatedRecord& job) {
    auto effect = effect_of(order, job.status(), job.state);
    if (!effect)
        return outdated;
    if (order.kind == Order::Kind::explain)
        corrections::on_reason(job, order.reason, order.expected_start);
    else if (order.kind == Order::Kind::release)
        corrections::on_release(job);
    else if (order.kind == Order::Kind::update)
        corrections::on_running(job);
    job.state = std::move(effect->state);
    switch (order.kind) {
    case Order::Kind::gate:
        return gate(*effect, description, job);
    case Order::Kind::explain:
        record_hold(job.record, order.reason.c_str());
        return SLURM_SUCCESS;
    case Order::Kind::release:
        return release(order, description, job);
    case Order::Kind::update:
        return update(order, description, job);
    case Order::Kind::end:
        return end(*effect, job);
    case Order::Kind::dismiss:
        return dismiss(*effect, description, job);
    case Order::Kind::assess:
        break;
    }
    return outdated;
}

void carry_out_for_others(const Order& order, job_desc_msg_t& description) {
    for (const auto& other : order.others) {
        if (auto* record = slurmctld_find_record(other.record))
            if (GatedRecord job(record); carry_out(order.to(other), description, job) == SLURM_SUCCESS)
                job.save();
    }
}

void assess(const Order& order) {
    std::vector<Assessment> assessments;
    for (const auto& [number, accrues_from] : order.questions) {
        Assessment assessment{};
        if (auto* record = slurmctld_find_record(number);
            record && record_assess(record, to_unix(accrues_from), &assessment))
            assessments.push_back(assessment);
    }
    DaemonLink::instance().answer(assessments);
}

} // namespace

int on_order(const Order& order, job_desc_msg_t& description, job_record* record) {
    slurmctld_set_text(&description.admin_comment, nullptr);
    // It is refused, so that Slurm does not go on to treat the job as changed.
    if (order.kind == Order::Kind::assess) {
        assess(order);
        return outdated;
    }
    // It runs once this update has ended. Even an outdated order may be the last after others.
    if (order.kind == Order::Kind::release && !order.more_follow)
        slurmctld_wake_scheduler();
    // What the daemon decided while it still enforced is void, but a node that has signalled a job is heard.
    const bool enforcing = DaemonLink::instance().mode() == Mode::enforce;
    if (enforcing)
        carry_out_for_others(order, description);
    if (enforcing && !order.reservation.empty())
        record_join_reservation(record, order.reservation.c_str());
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
    if (!job.state)
        gate_if_new(order, job);
    const int result = carry_out(order, description, job);
    if (result != outdated)
        job.save();
    return result;
}

} // namespace gpuresv
