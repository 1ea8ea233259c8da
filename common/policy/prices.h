// What time on GPUs costs.
#pragma once

#include "common/model/reservation.h"

namespace gpuresv {

// Empty where a reservation app does the charging.
Pricing pricing_of(const GpuCounts& gpus, const Config& config);

Su price(const Pricing& pricing, Interval span, const Zone& zone);
// The price of a part of a reservation's time, less the GPUs that it has lost then.
Su price_of(const Reservation& reservation, Interval part, const Zone& zone);

// What ending a booking early costs besides the time used: this share of the price of `hours`.
struct Penalty {
    Interval hours;
    Duration charged;

    Su of(Su price_of_hours) const {
        return charged > 0s ? scaled(price_of_hours, charged.count(), hours.length().count()) : Su::zero;
    }
};
Penalty penalty_for(Interval booking, Time cancelled);

// The stretch of time whose reservations share a budget with one that starts at `start`.
Interval budget_period(BudgetPeriod period, Time start, const Zone& zone);

} // namespace gpuresv
