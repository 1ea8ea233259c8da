// The jobs that could not have a lease in this pass: plans their starts, reclaims for them and says why they wait.
#pragma once

#include "common/decide/leases.h"

namespace gpuresv {

class LeaseLine {
public:
    explicit LeaseLine(Pass& pass);

    // Jobs join in the queue's order. Nobody is stopped for one that could not start even then.
    Reason join(const Waiting& job, const Options& options, bool may_reclaim);

private:
    std::optional<Reason> lacks_nodes(const Waiting& job, const Options& options) const;
    void covet_idle_bookings(const Waiting& job, const Options& options);
    std::optional<Time> plan(const Waiting& job, const Opening& opening, bool leads, bool may_reclaim);
    bool others_are_free(const Option& option) const;

    Pass& pass_;
    // Bookings that could be released as no-shows.
    Bookings idle_;
    // The requests and users for which those were searched, with the counts of plans and reservations at the time.
    std::set<std::tuple<const Demand*, Uid, std::size_t, std::int64_t>> coveting_;
    // Those whose owners have been told so.
    Bookings warned_;
    // By class.
    std::map<std::string, int> length_;
    std::set<std::string> led_;
    mutable std::map<const Option*, bool> has_nodes_;
};

} // namespace gpuresv
