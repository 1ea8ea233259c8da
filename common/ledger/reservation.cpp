#include "common/ledger/reservation.h"

#include <fmt/core.h>

namespace gpuresv {

bool Reservation::degraded(Time now) const {
    return std::any_of(losses.begin(), losses.end(), [&](const Loss& loss) { return loss.span.end > now; });
}

bool Reservation::answers_to(const std::string& wanted) const {
    const auto number = parse_number<std::int64_t>(wanted);
    return number ? ReservationId{*number} == id || contains(predecessors, ReservationId{*number}) : wanted == name;
}

bool Reservation::serves(Uid user, const std::string& workspace) const {
    return is_booking() && payer.workspace == workspace && (payer.team || payer.user == user);
}

Su Reservation::price_of(Interval part, const Zone& zone) const {
    if (standing)
        return Su::zero;
    Su total = price(pricing, span.within(part), zone);
    for (const auto& loss : losses)
        total += -scaled(price(pricing, loss.span.within(part), zone), loss.gpus, gpu_total());
    return total;
}

Su Reservation::total_cost() const {
    const bool forgiven = waived == Waived::member_and_pool || (waived == Waived::member && !payer.team);
    return app_cost.value_or(forgiven ? cost : cost + penalty);
}

std::string Reservation::title() const {
    const char* noun = standing              ? "standing booking"
                       : is_booking()        ? "booking"
                       : kind == Kind::lease ? "lease"
                                             : "admission";
    return fmt::format("{} {}", noun, id);
}

std::string Reservation::summary(const Zone& zone) const {
    return fmt::format("{} ({}{})", title(), gpus_text(gpus), standing ? "" : ", " + zone.text(span));
}

} // namespace gpuresv
