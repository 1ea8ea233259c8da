// What time on GPUs costs.
#pragma once

#include "common/config/config.h"

namespace gpuresv {

// A reservation keeps the tariff that it was made at, so that a later change of rates cannot skew its refunds.
struct Tariff {
    int gpus = 0;
    Milli rate = 0;
    std::vector<OffPeak> off_peak;

    static void fields(auto& self, auto&& field) {
        field("gpus", self.gpus);
        field("rate", self.rate);
        field("off_peak", self.off_peak);
    }
};
using Pricing = std::vector<Tariff>;

// Empty where a reservation app does the charging.
Pricing pricing_of(const GpuCounts& gpus, const Config& config);

Su price(const Pricing& pricing, Interval span, const Zone& zone);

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
