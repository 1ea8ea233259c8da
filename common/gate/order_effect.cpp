#include "common/gate/order_effect.h"

namespace gpuresv {
namespace {

using Kind = Order::Kind;

bool is_current(const Order& order, const RecordStatus& job, const std::optional<JobState>& state) {
    switch (order.kind) {
    case Kind::gate:
        return job.pending;
    case Kind::explain:
        return job.pending && state && !state->grant;
    case Kind::release:
        return job.pending && job.held && state && !state->stale && state->revision == order.revision &&
               state->hold == Hold::none && !state->grant && order.grant && order.pinned;
    case Kind::update:
        return job.running;
    case Kind::end:
        return job.running && (state || order.requeue);
    case Kind::dismiss:
        return !job.completing && (job.pending || job.running);
    case Kind::assess:
        return false;
    }
    return false;
}

// Returns the rest of a requeued job. After a stop, its next attempt needs only a later second. Otherwise a node may
// have failed, and for ten seconds Slurm tries to send it a kill that would hit the next attempt.
std::optional<Duration> undo_release(const Order& order, const RecordStatus& job, JobState& state) {
    hold_again(state, job);
    if (job.completing)
        return std::nullopt;
    if (order.drop_booking && order.revision == state.revision)
        state.request.booking.clear();
    state.stale = false;
    const auto last = std::exchange(state.grant, std::nullopt);
    if (!last)
        return std::nullopt;
    const bool ended_by_gpuresv = state.ended_attempt == job.attempt - 1;
    // As on stock Slurm, a requeued job loses its age. One that left because it was being stopped keeps it.
    if (!ended_by_gpuresv && !last->signal_due && !last->deadline)
        state.since = std::max(state.since, job.submitted);
    return ended_by_gpuresv ? 1s : 12s;
}

} // namespace

void hold_again(JobState& state, const RecordStatus& job) {
    if (state.grant_for(job.attempt))
        state.grant.reset();
    // `scontrol requeuehold` calls no plugin. It is known by the user's hold that it leaves on a job that has run.
    else if (state.grant && job.held_by_user)
        state.hold = std::max(state.hold, Hold::owner);
}

std::optional<OrderEffect> effect_of(const Order& order, const RecordStatus& job, std::optional<JobState> state) {
    if (order.attempt != job.attempt || !is_current(order, job, state))
        return std::nullopt;
    if (!state)
        return OrderEffect{.requeue = order.requeue.value_or(false)};
    OrderEffect effect;
    if (order.kind == Kind::explain || order.kind == Kind::release)
        state->reason = order.kind == Kind::explain ? order.reason : "";
    if (order.kind == Kind::release || order.kind == Kind::update)
        state->grant = order.grant;
    if ((order.kind == Kind::gate || order.kind == Kind::dismiss) && job.pending)
        effect.rest = undo_release(order, job, *state);
    if (order.kind == Kind::end) {
        const auto& grant = state->grant;
        state->ended_attempt = job.attempt;
        state->reason =
            grant && grant->deadline && grant->warning ? grant->warning->message : "Preempted: stopped by gpuresv";
        effect.requeue = !state->request.no_overstay;
    }
    effect.state = std::move(state);
    return effect;
}

} // namespace gpuresv
