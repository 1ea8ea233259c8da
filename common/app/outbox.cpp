// What the reservation app must be told.
#include "common/app/backend.h"

#include <fmt/core.h>

namespace gpuresv::app {
namespace {

// The app keeps overstays only for its statistics.
constexpr Duration report_lifetime = 24h;

void cancel(Pass& pass, State& app, const Reservation& ended, Time due_to_end, const char* reason) {
    if (due_to_end <= pass.now)
        return;
    app.cancellations.try_emplace(ended.id, Cancellation{ended, reason, due_to_end});
}

} // namespace

void give_back(Pass& pass, State& app, const Reservation& lease) {
    auto ended = lease;
    ended.state = Reservation::State::cancelled;
    ended.closed = pass.now;
    cancel(pass, app, ended, lease.span.end, "controller-revoked");
}

void Backend::run_ended(const Run& run, Time time) {
    const auto parent = run.chain.empty() ? run.last : run.chain.back().reservation;
    if (const Interval span{std::max(run.guarantee, run.since), time}; knows(parent) && !span.empty())
        app_.overstays.try_emplace(
            fmt::format("{}-{}-{}", run.job.text(), run.attempt, to_unix(run.since)),
            OverstayReport{parent, total_of(run.gpus), span, run.stopping() ? "preempted" : "pod-terminated"});
}

void Backend::report_changes(Pass& pass) {
    const auto& changes = pass.ledger.changes();
    const auto queued = app_.cancellations.size();
    for (const auto& [id, before] : changes.reservations) {
        if (!before || !knows(id) || pass.ledger.find(id) || before->kind() == Reservation::Kind::best_effort)
            continue;
        const auto closed = changes.closed.find(id);
        if (closed == changes.closed.end()) {
            give_back(pass, app_, *before);
            continue;
        }
        const auto& ended = closed->second;
        if (ended.state == Reservation::State::no_show)
            cancel(pass, app_, ended, before->span.end, "no-show");
        else if (!ended.is_booking() && ended.cancel_reason.empty())
            cancel(pass, app_, ended, before->span.end,
                   pass.run_of(*ended.holder().job) ? "superseded" : "pod-terminated");
    }
    // A lease that was given back before any job had it does not count. Its job would ask again at once, without end.
    if (app_.cancellations.size() > queued)
        expect_room(app_, pass.now);
    std::erase_if(app_.cancellations, [&](const auto& entry) { return entry.second.expires <= pass.now; });
    std::erase_if(app_.overstays,
                  [&](const auto& entry) { return entry.second.span.end + report_lifetime < pass.now; });
}

void expect_room(State& app, Time now) {
    for (auto& [terms, denial] : app.denials)
        if (denial.refusal.code.starts_with("capacity_") && denial.refusal.retryable)
            denial.retry.until = std::min(denial.retry.until, now);
}

} // namespace gpuresv::app
