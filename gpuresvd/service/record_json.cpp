#include "gpuresvd/service/record_json.h"

#include "common/base/codec.h"

namespace gpuresv {
namespace {

Json id_json(ReservationId id) { return id == ReservationId::none ? Json() : Json(format_as(id)); }

const char* state_of(const Reservation& reservation, Time now) {
    switch (reservation.state) {
    case Reservation::State::live:
        return reservation.span.end <= now    ? "ended"
               : reservation.degraded(now)    ? "degraded"
               : reservation.span.start > now ? "upcoming"
                                              : "open";
    case Reservation::State::ended:
        return "ended";
    case Reservation::State::cancelled:
        return "cancelled";
    case Reservation::State::no_show:
        return "no_show";
    }
    return "";
}

} // namespace

Json time_json(std::optional<Time> time) { return time && *time < never ? Json(utc_text(*time)) : Json(); }

Json su_json(std::optional<Su> amount) {
    if (!amount)
        return {};
    return parts(*amount) % parts_per_su == 0 ? Json(parts(*amount) / parts_per_su) : Json(to_number(*amount));
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json reservation_json(const Reservation& reservation, Access access, Time now) {
    const bool full = access == Access::full;
    const auto kind = reservation.is_booking()                         ? "booking"
                      : reservation.kind() == Reservation::Kind::lease ? "lease"
                                                                       : "best_effort";
    return Json::object(
        {{"id", id_json(reservation.id)},
         {"name", text_or_null(reservation.booking().name)},
         {"kind", kind},
         {"state", state_of(reservation, now)},
         {"user", reservation.payer.user_name},
         {"workspace", reservation.payer.workspace},
         {"class", classes_text(reservation.gpus)},
         {"gpus", reservation.gpu_total()},
         {"start", time_json(reservation.span.start)},
         {"end", time_json(reservation.span.end)},
         {"cost", full ? su_json(reservation.total_cost()) : Json()},
         {"penalty", full && !reservation.app_cost ? su_json(reservation.total_cost() - reservation.cost) : Json()},
         {"nodes", encode(nodes_of(reservation.placement))},
         {"job", reservation.holder().job ? Json(reservation.holder().job->text()) : Json()},
         {"team", reservation.payer.team},
         {"per_user", reservation.booking().per_user > 0 ? Json(reservation.booking().per_user) : Json()},
         {"keep", reservation.booking().keep},
         {"series", id_json(reservation.booking().series)},
         {"cancelled_at", time_json(reservation.closed)}});
}

Json entry_json(const Entry& entry, Su amount) {
    return Json::object({{"time", time_json(entry.time)},
                         {"reservation", id_json(entry.reservation)},
                         {"user", entry.payer.user_name},
                         {"what", entry.what},
                         {"by", entry.actor},
                         {"amount", su_json(amount)}});
}

Json event_json(const Event& event) {
    return Json::object({{"time", time_json(event.time)},
                         {"job", event.job ? Json(event.job->text()) : Json()},
                         {"reservation", id_json(event.reservation)},
                         {"type", type_of(event.code)},
                         {"code", name_of(event.code)},
                         {"message", event.message}});
}

} // namespace gpuresv
