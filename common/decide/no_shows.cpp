#include "common/decide/no_shows.h"

#include "common/ledger/changes.h"

#include <fmt/core.h>

namespace gpuresv {

IdleBookings::IdleBookings(Pass& pass, const std::set<ReservationId>& in_demand) : pass_(pass), in_demand_(in_demand) {
    expect_deferred_jobs();
    for (const auto* booking : pass_.watch_near_bookings()) {
        if (booking->span.start <= pass_.now && !pass_.has_runs(*booking) && !in_demand_.contains(booking->id) &&
            forfeits_at(*booking) < never && pass_.timers.reached_or_set(forfeits_at(*booking) - pass_.config.notice))
            idle_.push_back(booking);
        if (booking->booking().no_show_warned)
            warned_.push_back(booking);
    }
}

// Whether a job that names an idle booking can start soon enough for it to be kept.
bool IdleBookings::is_expected(const Reservation& booking) const {
    const auto job = expected_.find(booking.id);
    return booking.booking().idle_since && job != expected_.end() &&
           job->second < std::min(booking.span.end, *booking.booking().idle_since + pass_.config.dependency_wait);
}

Time IdleBookings::forfeits_at(const Reservation& booking) const {
    if (booking.booking().keep || !booking.booking().idle_since)
        return never;
    const auto allowed = booking.booking().was_used ? pass_.config.idle_release : pass_.config.no_show;
    return *booking.booking().idle_since + std::max(allowed, is_expected(booking) ? pass_.config.dependency_wait : 0s);
}

void IdleBookings::track_idleness(const Reservation& booking) {
    // A job has come for it since the warning. If that job never starts, the owner must be warned again.
    if (booking.booking().no_show_warned && is_expected(booking) &&
        pass_.now + pass_.config.notice < forfeits_at(booking))
        pass_.ledger.edit(booking.id).edit_booking().no_show_warned.reset();
    const bool in_use = pass_.has_runs(booking) || in_demand_.contains(booking.id);
    if (in_use == !booking.booking().idle_since)
        return;
    auto& edited = pass_.ledger.edit(booking.id).edit_booking();
    edited.idle_since = in_use ? std::nullopt : std::optional(pass_.now);
    edited.was_used = true;
    edited.no_show_warned.reset();
}

Time IdleBookings::released_at(const Reservation& booking) const {
    return std::max(forfeits_at(booking), booking.booking().no_show_warned.value_or(pass_.now) + pass_.config.notice);
}

void IdleBookings::release_when_due(const Reservation& booking) {
    const Time release = released_at(booking);
    if (release >= booking.span.end)
        return;
    if (!booking.booking().no_show_warned) {
        pass_.ledger.edit(booking.id).edit_booking().no_show_warned = pass_.now;
        pass_.tell(booking, Code::NoShow,
                   fmt::format("No job is using your {}, and someone else waits for its GPUs. Unless a job can start "
                               "in it by {}, it is released and charged as if you had cancelled it then.",
                               booking.summary(pass_.zone()), pass_.zone().text(release)));
    }
    if (!pass_.backend.is_reachable() || !pass_.timers.reached_with_full_read(release))
        return;
    const auto released = end_booking(pass_, booking, Reservation::State::no_show, by_gpuresv, true);
    pass_.tell(released, Code::NoShow,
               fmt::format("Your {} was released, because no job used it and someone else waited.{}",
                           released.summary(pass_.zone()),
                           pass_.config.app ? "" : " It cost " + su_text(released.total_cost()) + '.'));
    pass_.timers.ask_for_another_pass();
}

void IdleBookings::expect_deferred_jobs() {
    std::optional<EarliestStarts> starts;
    for (const auto& job : pass_.seen.jobs) {
        if (job.phase != Job::Phase::pending || !job.state || job.state->request.booking.empty() ||
            (job.dependency.empty() && job.not_before <= pass_.now))
            continue;
        if (!starts)
            starts.emplace(pass_.seen.jobs);
        for (const auto* booking : bookings_named_by(pass_, job)) {
            auto& soonest = expected_.try_emplace(booking->id, never).first->second;
            soonest = std::min(soonest, starts->of(job));
        }
    }
}

void IdleBookings::find_those_in_the_way(const Allocation& allocation, const Waiting& job, const Options& options,
                                         std::size_t plans) {
    // A job like the last would find the same, unless something has been planned or started in between.
    if (!searched_.emplace(job.demand, job.job->user, plans, pass_.ledger.counters().reservation).second)
        return;
    std::set<ReservationId> without;
    for (const auto* booking : idle_)
        if (booking->payer.user != job.job->user)
            without.insert(without.end(), booking->id);
    const auto opens = [&] {
        return opening_now(pass_, allocation, job, options, false, claims::notice, [&](const Claim& claim) {
            const auto* id = std::get_if<ReservationId>(&claim.owner);
            return claim.kind == claims::booking && claim.span.start <= pass_.now && id && without.contains(*id);
        });
    };
    const auto opening = without.empty() ? std::nullopt : opens();
    if (!opening)
        return;
    // Only as many as it takes: those already warned are the last to be spared.
    without.clear();
    std::vector<const Reservation*> there;
    for (const auto* booking : idle_)
        for (const auto& slot : opening->slots)
            if (booking->payer.user != job.job->user &&
                gpus_on(booking->placement, pass_.cluster().nodes[slot.node].name) > 0 &&
                without.insert(booking->id).second)
                there.push_back(booking);
    std::stable_partition(there.begin(), there.end(),
                          [](const Reservation* booking) { return !booking->booking().no_show_warned; });
    for (const auto* booking : there)
        if (without.erase(booking->id); !opens())
            without.insert(booking->id);
    in_the_way_.insert(without.begin(), without.end());
}

bool IdleBookings::may_release_one_now() {
    for (const auto* booking : warned_) {
        const Time release = released_at(*booking);
        // Whether a job further back waits for it is not known yet, so on time it is assumed for a second.
        if (release <= pass_.now && (in_the_way_.contains(booking->id) || !pass_.timers.reached_or_set(release + 1s)))
            return true;
    }
    return false;
}

void IdleBookings::release() {
    for (const auto* booking : pass_.watch_near_bookings()) {
        if (!pass_.timers.reached_or_set(booking->span.start) || booking->is_quota())
            continue;
        track_idleness(*booking);
        if (booking->booking().idle_since && in_the_way_.contains(booking->id))
            release_when_due(*booking);
    }
}

} // namespace gpuresv
