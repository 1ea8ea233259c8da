// Bookings that no job uses: once someone else waits for their GPUs, their owners are warned and they are released.
#pragma once

#include "common/decide/leases.h"

namespace gpuresv {

class IdleBookings {
public:
    // `in_demand` are the bookings that a job waits to use. It may still grow, until `release` is called.
    IdleBookings(Pass& pass, const std::set<ReservationId>& in_demand);

    // Notes the idle bookings without which the job could start now. `plans` is how many starts have been planned.
    void find_those_in_the_way(const Allocation& allocation, const Waiting& job, const Options& options,
                               std::size_t plans);
    // Whether this pass may release one. Another pass then follows within a second.
    bool may_release_one_now();
    void release();

private:
    void expect_deferred_jobs();
    bool is_expected(const Reservation& booking) const;
    Time forfeits_at(const Reservation& booking) const;
    Time released_at(const Reservation& booking) const;
    void track_idleness(const Reservation& booking);
    void release_when_due(const Reservation& booking);

    Pass& pass_;
    const std::set<ReservationId>& in_demand_;
    // Bookings that are named by a job which waits for a dependency or its --begin, and how soon one could start.
    std::map<ReservationId, Time> expected_;
    // Those that have been idle long enough for a warning, and those whose owners have had it.
    Bookings idle_;
    Bookings warned_;
    std::set<ReservationId> in_the_way_;
    // The requests and users that were searched for, with the counts of plans and reservations at the time.
    std::set<std::tuple<const Demand*, Uid, std::size_t, std::int64_t>> searched_;
};

} // namespace gpuresv
