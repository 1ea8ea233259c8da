// Finds room for bookings: the nodes for one, and how many GPUs are not promised over time.
#pragma once

#include "common/calendar/schedule.h"
#include "common/request/bookable.h"

namespace gpuresv {

struct PlacementRequest {
    std::string gpu_class;
    int gpus = 0;
    BookingShape shape;
    Interval span;
    View view{claims::against_booking};
    // Nodes that it must include, each with at least these GPUs.
    Slots around;
    // Empty allows all.
    std::function<bool(NodeIndex)> allowed;
    Bookable bookable;
    // One job may span all its nodes, so they obey the topology. Those of a guaranteed quota need not.
    bool local = true;
    Tenant tenant;
};

// For the rest of a booking, wherever it stands now.
PlacementRequest placement_request(const Schedule& schedule, const Reservation& booking);

// `gpus` of a booking on one node, with their cores and memory.
Load booking_load(const Node& node, const std::string& gpu_class, int gpus, const BookingShape& shape);

// The nodes that could ever hold `gpus` of a request: one Need for each alternative of its constraint and, if it
// has several nodes, for each partition that it may lie in.
std::vector<Need> needs_of(const Cluster& cluster, const PlacementRequest& placing, int gpus);

// Packs bookings tightly, and keeps those that open soon clear of running jobs where it can.
std::optional<Placement> place(const Schedule& schedule, const PlacementRequest& placing);

// The first start from `placing.span.start` on at which `place` succeeds, or `never`.
Time earliest_start(const Schedule& schedule, PlacementRequest placing);

// Whether a booking has GPUs to spare on those nodes, from `from` to its end, for a job that may hold
// some of them already.
bool has_room(const Schedule& schedule, const Reservation& booking, const Slots& wanted, Time from, RunId run);

struct Availability {
    Interval span;
    int free = 0;
    // Under maintenance or another Slurm reservation.
    int set_aside = 0;
};

// Covers `span` without gaps, with a new stretch at each change.
std::vector<Availability> availability(const Schedule& schedule, const std::string& gpu_class, Interval span);

} // namespace gpuresv
