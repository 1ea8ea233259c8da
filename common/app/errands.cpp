#include "common/app/errands.h"

#include <fmt/core.h>

namespace gpuresv::app {
namespace {

// The app keeps overstays only for its statistics.
constexpr Duration report_lifetime = 24h;

void cancel(Pass& pass, const Reservation& ended, Time due_to_end, const char* reason) {
    if (due_to_end <= pass.now)
        return;
    pass.memory.app.cancellations.try_emplace(ended.id, Cancellation{ended, reason, due_to_end});
    expect_room(pass);
}

} // namespace

void give_back(Pass& pass, const Reservation& lease) {
    auto ended = lease;
    ended.state = Reservation::State::cancelled;
    ended.closed = pass.now;
    cancel(pass, ended, lease.span.end, "controller-revoked");
}

void report_overstay(Pass& pass, const Run& run, Time time) {
    const auto parent = run.chain.empty() ? run.last : run.chain.back().reservation;
    if (const Interval span{std::max(run.guarantee, run.since), time};
        pass.config.app && knows(parent) && !span.empty())
        pass.memory.app.overstays.try_emplace(
            fmt::format("{}-{}-{}", run.job.text(), run.attempt, to_unix(run.since)),
            OverstayReport{parent, total_of(run.gpus), span, run.deadline ? "preempted" : "pod-terminated"});
}

void report_endings(Pass& pass) {
    const auto& changes = pass.books.changes();
    for (const auto& [id, before] : changes.reservations) {
        if (!before || !knows(id) || pass.books.find(id) || before->kind == Reservation::Kind::best_effort)
            continue;
        const auto closed = changes.closed.find(id);
        if (closed == changes.closed.end()) {
            give_back(pass, *before);
            continue;
        }
        const auto& ended = closed->second;
        if (ended.state == Reservation::State::no_show)
            cancel(pass, ended, before->span.end, "no-show");
        else if (!ended.is_booking() && ended.cancel_reason.empty())
            cancel(pass, ended, before->span.end, pass.run_of(*ended.job) ? "superseded" : "pod-terminated");
    }
    auto& app = pass.memory.app;
    std::erase_if(app.cancellations, [&](const auto& entry) { return entry.second.expires <= pass.now; });
    std::erase_if(app.overstays, [&](const auto& entry) { return entry.second.span.end + report_lifetime < pass.now; });
}

void expect_room(Pass& pass) {
    for (auto& [terms, denial] : pass.memory.app.denials)
        if (denial.refusal.code.starts_with("capacity_") && denial.refusal.retryable)
            denial.retry.until = std::min(denial.retry.until, pass.now);
}

} // namespace gpuresv::app
