// Bookings by start and by node, so that a decision need not visit each of those that lie far ahead.
#pragma once

#include "common/ledger/reservation.h"

#include <map>

namespace gpuresv {

class Timetable {
public:
    // A booking's share of one node.
    struct Entry {
        Interval span;
        ReservationId booking{};
        GpuCount gpus;
        int cores = 0;
        Megabytes memory = 0;
    };
    // In order of start.
    using Entries = std::vector<Entry>;

    // Only a booking that is whole, and needs no attention until it is about to open.
    static bool takes(const Reservation& reservation);

    // It must stay in its place, unchanged, until it is removed.
    void add(const Reservation& booking);
    void remove(const Reservation& booking);

    const std::map<std::string, Entries>& by_node() const { return by_node_; }
    const Entries& on(const std::string& node) const;
    std::vector<const Reservation*> starting_by(Time time) const;
    // `never` if there is none.
    Time first_start_after(Time time) const;

private:
    std::map<std::string, Entries> by_node_;
    std::map<std::pair<Time, ReservationId>, const Reservation*> by_start_;
};

} // namespace gpuresv
