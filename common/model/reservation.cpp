#include "common/model/reservation.h"

#include <fmt/core.h>

namespace gpuresv {

Reservation::Kind Reservation::kind() const {
    return std::holds_alternative<Lease>(details)        ? Kind::lease
           : std::holds_alternative<BestEffort>(details) ? Kind::best_effort
                                                         : Kind::booking;
}

Reservation::Details Reservation::empty_details(Kind kind) {
    return kind == Kind::lease ? Lease{} : kind == Kind::best_effort ? BestEffort{} : Details{};
}

const Booking& Reservation::booking() const {
    static const Booking none;
    static const Booking kept{.keep = true};
    const auto* own = std::get_if<Booking>(&details);
    return own ? *own : is_quota() ? kept : none;
}

const Holder& Reservation::holder() const {
    static const Holder none;
    if (const auto* lease = std::get_if<Lease>(&details))
        return *lease;
    return is_booking() ? none : std::get<BestEffort>(details);
}

Holder& Reservation::edit_holder() {
    if (auto* lease = std::get_if<Lease>(&details))
        return *lease;
    return std::get<BestEffort>(details);
}

bool Reservation::degraded(Time now) const {
    return std::any_of(losses.begin(), losses.end(), [&](const Loss& loss) { return loss.span.end > now; });
}

bool Reservation::answers_to(const std::string& wanted) const {
    const auto number = parse_number<std::int64_t>(wanted);
    return number ? ReservationId{*number} == id || contains(booking().predecessors, ReservationId{*number})
                  : wanted == booking().name;
}

bool Reservation::serves(Uid user, const std::string& workspace) const {
    return is_booking() && payer.workspace == workspace && (payer.team || payer.user == user);
}

Su Reservation::total_cost() const {
    const bool forgiven = waived == Waived::member_and_pool || (waived == Waived::member && !payer.team);
    return app_cost.value_or(forgiven ? cost : cost + penalty);
}

std::string Reservation::title() const {
    const char* noun = is_quota()              ? "standing booking"
                       : is_booking()          ? "booking"
                       : kind() == Kind::lease ? "lease"
                                               : "admission";
    return fmt::format("{} {}", noun, id);
}

std::string Reservation::summary(const Zone& zone) const {
    return fmt::format("{} ({}{})", title(), gpus_text(gpus), is_quota() ? "" : ", " + zone.text(span));
}

} // namespace gpuresv
