#include "common/charges/price.h"

namespace gpuresv {
namespace {

// The first rule that matches counts.
Milli multiplier_at(const std::vector<OffPeak>& rules, cctz::civil_second local) {
    const auto day = static_cast<unsigned>(cctz::get_weekday(cctz::civil_day(local)));
    for (const auto& rule : rules)
        if ((rule.days >> day & 1U) != 0 && (rule.hours >> static_cast<unsigned>(local.hour()) & 1U) != 0)
            return rule.multiplier;
    return milli_one;
}

// In thousandths of a second at the full rate.
std::int64_t weighted_length(const std::vector<OffPeak>& rules, Interval span, const Zone& zone) {
    if (rules.empty())
        return span.length().count() * milli_one;
    std::int64_t total = 0;
    for (Time at = span.start; at < span.end;) {
        const auto local = zone.local(at);
        const Time next = std::min(span.end, at + Duration{cctz::civil_second(cctz::civil_hour(local) + 1) - local});
        total += (next - at).count() * multiplier_at(rules, local);
        at = next;
    }
    return total;
}

} // namespace

Pricing pricing_of(const GpuCounts& gpus, const Config& config) {
    if (config.app)
        return {};
    Pricing pricing;
    for (const auto& entry : gpus) {
        const auto settings = config.gpu_class(entry.gpu_class);
        pricing.push_back({entry.count, settings.rate, settings.off_peak});
    }
    return pricing;
}

Su price(const Pricing& pricing, Interval span, const Zone& zone) {
    Su total{};
    for (const auto& tariff : pricing)
        total += scaled(Su{tariff.rate * tariff.gpus}, weighted_length(tariff.off_peak, span, zone), milli_one);
    return total;
}

Penalty penalty_for(Interval booking, Time cancelled) {
    const auto used = booking.until(cancelled).length();
    const auto hours = booking.within({cancelled, cancelled + 24h});
    const auto free = std::min<Duration>((used + hours.length()) / 2, 8h);
    return {hours, std::max(0s, hours.length() - free)};
}

Interval budget_period(BudgetPeriod period, Time start, const Zone& zone) {
    const cctz::civil_day day(zone.local(start));
    const cctz::civil_month month(day);
    switch (period) {
    case BudgetPeriod::weekly: {
        const auto monday = cctz::prev_weekday(day + 1, cctz::weekday::monday);
        return {zone.at(monday), zone.at(monday + 7)};
    }
    case BudgetPeriod::monthly:
        return {zone.at(month), zone.at(month + 1)};
    case BudgetPeriod::quarterly: {
        const auto first = month - (month.month() - 1) % 3;
        return {zone.at(first), zone.at(first + 3)};
    }
    default:
        return {Time{}, never};
    }
}

} // namespace gpuresv
