// Tells the caller what a change costs and which jobs it stops, and refuses it if that is more than they agreed to.
#pragma once

#include "common/calendar/schedule.h"
#include "gpuresvd/http/arguments.h"

#include <functional>
#include <set>

namespace gpuresv {

// The price of a change if it is made `delay` from now, and only the clock has moved meanwhile.
using PriceAfter = std::function<Su(Duration delay)>;

// Adds `price` to the answer of a change, and refuses the change if that is above the argument `max_price`. A dry run
// also gets the `max_price` to send, which leaves people time to read a price that rises with the clock.
Json with_price(Json answer, const Arguments& given, const PriceAfter& price_after);
// Does the same for a price that the clock cannot raise.
Json with_price(Json answer, const Arguments& given, Su price);

// The jobs that lose something when bookings are cancelled or handed over.
class AffectedJobs {
public:
    // It must be constructed before the bookings change.
    AffectedJobs(const Schedule& schedule, const LedgerCache::List& bookings);

    // Adds the jobs to the answer of a change. Refuses the change if the argument `stops` is given and lacks a job
    // that would be stopped.
    Json added_to(Json answer, const Arguments& given) const;

private:
    // They are in one of the bookings now.
    std::set<JobId> stopped_;
    // Their guarantee goes on into one of the bookings.
    std::set<JobId> shortened_;
    std::set<JobId> waiting_;
};

} // namespace gpuresv
