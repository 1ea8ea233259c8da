#include "common/bookings/changes.h"
#include "common/decide/dependencies.h"
#include "common/decide/requeued.h"
#include "common/decide/stages.h"

#include <fmt/core.h>

namespace gpuresv {
namespace {

// Whether a job that names an idle booking can start soon enough for it to be kept.
bool is_expected(const Pass& pass, const Reservation& booking) {
    const auto job = pass.expected.find(booking.id);
    return booking.idle_since && job != pass.expected.end() &&
           job->second < std::min(booking.span.end, *booking.idle_since + pass.config.dependency_wait);
}

Time forfeits_at(const Pass& pass, const Reservation& booking) {
    if (booking.keep || !booking.idle_since)
        return never;
    const auto allowed = booking.was_used ? pass.config.idle_release : pass.config.no_show;
    return *booking.idle_since + std::max(allowed, is_expected(pass, booking) ? pass.config.dependency_wait : 0s);
}

void track_idleness(Pass& pass, const Reservation& booking) {
    // A job has come for it since the warning. If that job never starts, the owner must be warned again.
    if (booking.no_show_warned && is_expected(pass, booking) &&
        pass.now + pass.config.notice < forfeits_at(pass, booking))
        pass.books.edit(booking.id).no_show_warned.reset();
    const bool in_use = pass.has_runs(booking) || pass.awaited.contains(booking.id);
    if (in_use == !booking.idle_since)
        return;
    auto& edited = pass.books.edit(booking.id);
    edited.idle_since = in_use ? std::nullopt : std::optional(pass.now);
    edited.was_used = true;
    edited.no_show_warned.reset();
}

Time released_at(const Pass& pass, const Reservation& booking) {
    return std::max(forfeits_at(pass, booking), booking.no_show_warned.value_or(pass.now) + pass.config.notice);
}

void release_when_due(Pass& pass, const Reservation& booking) {
    const Time release = released_at(pass, booking);
    if (release >= booking.span.end)
        return;
    if (!booking.no_show_warned) {
        pass.books.edit(booking.id).no_show_warned = pass.now;
        pass.tell(booking, Code::NoShow,
                  fmt::format("No job is using your {}, and someone else waits for its GPUs. Unless a job can start "
                              "in it by {}, it is released and charged as if you had cancelled it then.",
                              booking.summary(pass.zone()), pass.zone().text(release)));
    }
    if (!pass.memory.app.problem().empty() || !pass.due_to_harm(release))
        return;
    const auto released = end_booking(pass, booking, Reservation::State::no_show, by_gpuresv, true);
    pass.tell(released, Code::NoShow,
              fmt::format("Your {} was released, because no job used it and someone else waited.{}",
                          released.summary(pass.zone()),
                          pass.config.app ? "" : " It cost " + su_text(released.total_cost()) + '.'));
    pass.decisions.wake_at = pass.now;
}

} // namespace

void expect_deferred_jobs(Pass& pass) {
    std::optional<EarliestStarts> starts;
    for (const auto& job : pass.seen.jobs) {
        if (job.phase != Job::Phase::pending || !job.state || job.state->request.booking.empty() ||
            (job.dependency.empty() && job.not_before <= pass.now))
            continue;
        if (!starts)
            starts.emplace(pass.seen.jobs);
        for (const auto* booking : bookings_named_by(pass, job)) {
            auto& soonest = pass.expected.try_emplace(booking->id, never).first->second;
            soonest = std::min(soonest, starts->of(job));
        }
    }
}

bool is_forfeitable(Pass& pass, const Reservation& booking) {
    return booking.span.start <= pass.now && !pass.has_runs(booking) && !pass.awaited.contains(booking.id) &&
           forfeits_at(pass, booking) < never && pass.due(forfeits_at(pass, booking) - pass.config.notice);
}

bool releases_a_no_show(Pass& pass, const Bookings& warned) {
    for (const auto* booking : warned) {
        const Time release = released_at(pass, *booking);
        // Whether a job further back waits for it is not known yet, so on time it is assumed for a second.
        if (release <= pass.now && (pass.coveted.contains(booking->id) || !pass.due(release + 1s)))
            return true;
    }
    return false;
}

void release_no_shows(Pass& pass) {
    for (const auto* booking : pass.near_bookings()) {
        if (!pass.due(booking->span.start) || booking->standing)
            continue;
        track_idleness(pass, *booking);
        if (booking->idle_since && pass.coveted.contains(booking->id))
            release_when_due(pass, *booking);
    }
}

} // namespace gpuresv
