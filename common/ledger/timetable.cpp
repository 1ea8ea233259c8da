#include "common/ledger/timetable.h"

namespace gpuresv {

bool Timetable::takes(const Reservation& reservation) {
    const auto& shares = reservation.placement;
    return reservation.is_booking() && !reservation.standing && reservation.losses.empty() &&
           gpus_of(shares) == reservation.gpus &&
           std::all_of(shares.begin(), shares.end(), [](const Share& share) { return share.gpus.size() == 1; });
}

void Timetable::add(const Reservation& booking) {
    by_start_[{booking.span.start, booking.id}] = &booking;
    for (const auto& share : booking.placement) {
        auto& entries = by_node_[share.node];
        entries.insert(std::partition_point(entries.begin(), entries.end(),
                                            [&](const Entry& entry) { return entry.span.start <= booking.span.start; }),
                       {booking.span, booking.id, share.gpus.front(), share.cores, share.memory});
    }
}

void Timetable::remove(const Reservation& booking) {
    by_start_.erase({booking.span.start, booking.id});
    for (const auto& share : booking.placement)
        std::erase_if(by_node_[share.node], [&](const Entry& entry) { return entry.booking == booking.id; });
}

const Timetable::Entries& Timetable::on(const std::string& node) const {
    static const Entries none;
    const auto found = by_node_.find(node);
    return found == by_node_.end() ? none : found->second;
}

std::vector<const Reservation*> Timetable::starting_by(Time time) const {
    std::vector<const Reservation*> bookings;
    for (auto entry = by_start_.begin(); entry != by_start_.end() && entry->first.first <= time; ++entry)
        bookings.push_back(entry->second);
    return bookings;
}

Time Timetable::first_start_after(Time time) const {
    const auto next = by_start_.lower_bound({time + 1s, ReservationId::none});
    return next == by_start_.end() ? never : next->first.first;
}

} // namespace gpuresv
