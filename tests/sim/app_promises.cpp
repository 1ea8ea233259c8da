// The promises with a reservation app as the ledger.
#include "tests/sim/app.h"

#include <fmt/core.h>

namespace gpuresv::sim {
namespace {

void require(Promise promise, bool kept, Time now, const std::string& how) {
    if (!kept)
        throw Broken(promise, utc_text(now) + ": " + how);
}

} // namespace

void App::granted(const Task& task) {
    const auto& grant = *task.job.grant();
    const auto job = task.job.id.text();
    const Time guarantee = grant.guarantee.value_or(Time{});
    auto& promised = guarantees_[task.job.id];
    if (task.released()) {
        released_after_[task.job.id] = polled_at_;
        const auto row = rows_.find(grant.reservation);
        require(Promise::reservation, row != rows_.end(), slurm_.now, "the app knows nothing of job " + job);
        const auto& held = row->second.reservation;
        // Of a booking, the app may know more than the last poll told.
        require(Promise::reservation,
                held.is_booking() ? held.closed.value_or(never) >= polled_at_
                                  : held.holder().job == task.job.id && held.state == Reservation::State::live,
                slurm_.now, fmt::format("job {} was released on {}, which is not its own", job, held.title()));
    } else {
        require(Promise::guarantee,
                guarantee >= promised || lost_booking_at_[task.job.user] >= released_after_.at(task.job.id), slurm_.now,
                "the guarantee of job " + job + " shrank");
    }
    promised = guarantee;
}

void App::signalled(const Task& task) {
    require(Promise::guarantee,
            slurm_.now + whole_lead(task.script.request, slurm_.site.config) >= guarantees_.at(task.job.id), slurm_.now,
            fmt::format("job {} got its own signal earlier than it asked", task.job.id.text()));
}

void App::stop_began(const Task& task) {
    require(Promise::guarantee, slurm_.now >= guarantees_.at(task.job.id), slurm_.now,
            fmt::format("job {} was stopped inside its guarantee", task.job.id.text()));
    const auto* run = ledger_.find(task.job.grant()->run);
    if (!run || !run->cause() || run->evicted() || run->no_overstay || run->cause()->kind == Cause::Kind::maintenance)
        return;
    require(Promise::stop, polled_at_ >= slurm_.now - 2s, slurm_.now,
            fmt::format("job {} was stopped on an old poll", task.job.id.text()));
}

bool App::is_in_use(const Reservation& lease) const {
    const auto task = slurm_.tasks.find(lease.holder().job.value());
    return task != slurm_.tasks.end() && task->second.job.grant() &&
           task->second.job.grant()->reservation == lease.id && task->second.job.phase != Job::Phase::finished;
}

// The app charges for a lease until it is cancelled.
void App::time_passes(Time next) {
    const auto poll = slurm_.site.config.app->poll;
    for (const auto& [id, row] : rows_) {
        const auto& lease = row.reservation;
        if (!lease.holder().job || lease.state != Reservation::State::live || lease.span.end <= slurm_.now ||
            is_in_use(lease)) {
            unused_since_.erase(id);
            continue;
        }
        const Time since = std::max(unused_since_.try_emplace(id, slurm_.now).first->second, in_touch_since_);
        require(Promise::charge,
                std::min(next, lease.span.end - app::longest_delay) <= after(since, app::longest_delay + poll * 2),
                slurm_.now, fmt::format("lease {} is paid for, but no job uses it", id));
    }
}

void App::check_all_closed(const app::State& state) const {
    require(Promise::charge,
            ledger_.reservations().empty() && state.asks.empty() && state.held.empty() && state.cancellations.empty(),
            slurm_.now, "something was never closed");
}

} // namespace gpuresv::sim
