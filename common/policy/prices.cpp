#include "common/policy/prices.h"

namespace gpuresv {
namespace {

constexpr Duration week = 168h;

cctz::civil_day monday_of(cctz::civil_day day) { return cctz::prev_weekday(day + 1, cctz::weekday::monday); }

// The first rule that matches counts.
Milli multiplier_at(const std::vector<OffPeak>& rules, Duration since_monday) {
    const auto day = since_monday % week / 24h;
    const auto hour = since_monday % 24h / 1h;
    for (const auto& rule : rules)
        if ((rule.days >> day & 1U) != 0 && (rule.hours >> hour & 1U) != 0)
            return rule.multiplier;
    return milli_one;
}

// On a clock that is not changed meanwhile.
std::int64_t weigh_hours(const std::vector<OffPeak>& rules, cctz::civil_second start, Duration length) {
    Duration at{start - cctz::civil_second(monday_of(cctz::civil_day(start)))};
    std::int64_t total = 0;
    for (const Duration end = at + length; at < end;) {
        const Duration next = std::min<Duration>(end, at - at % 1h + 1h);
        total += (next - at).count() * multiplier_at(rules, at);
        at = next;
    }
    return total;
}

// In thousandths of a second at the full rate. Whole weeks are multiplied out, because a --time may be centuries long.
std::int64_t weighted_length(const std::vector<OffPeak>& rules, Interval span, const Zone& zone) {
    if (rules.empty())
        return span.length().count() * milli_one;
    std::int64_t total = 0;
    const auto per_week = span.length() < week ? 0 : weigh_hours(rules, zone.local(span.start), week);
    while (!span.empty()) {
        const auto steady = zone.until_change(span).length();
        total += steady / week * per_week + weigh_hours(rules, zone.local(span.start), steady % week);
        span.start += steady;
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

Su price_of(const Reservation& reservation, Interval part, const Zone& zone) {
    Su total = price(reservation.pricing, reservation.span.within(part), zone);
    for (const auto& [span, gpus] : reservation.losses)
        total += -scaled(price(reservation.pricing, span.within(part), zone), gpus, reservation.gpu_total());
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
    case BudgetPeriod::weekly:
        return {zone.at(monday_of(day)), zone.at(monday_of(day) + 7)};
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
