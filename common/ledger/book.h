// Makes a booking or a series of them, in a class and a shape that the cluster could hold.
#pragma once

#include "common/base/refusal.h"
#include "common/calendar/placing.h"

namespace gpuresv {

inline constexpr std::size_t longest_series = 400;
inline constexpr std::size_t most_bookings_per_user = 2000;

struct Repeat {
    int every_days = 7;
    cctz::civil_day until;
    std::vector<cctz::civil_day> skip;
};

// Counts are 0 where nothing was said.
struct BookingRequest {
    std::string gpu_class;
    int gpus = 0;
    int nodes = 0;
    int gpus_per_node = 0;
    int cpus = 0;
    Megabytes memory = 0;
    std::string constraint;
    std::string partition;
    // Nothing for as soon as possible.
    std::optional<Time> start;
    Duration duration{};
    std::string name;
    std::string workspace;
    bool team = false;
    int per_user = 0;
    bool keep = false;
    std::optional<Repeat> repeat;
};

// Throws a Refusal if the person may not have so many more bookings.
void check_count(const Schedule& schedule, const Person& person, std::size_t more);

// Throws a Refusal if the partitions that its owner may book could never hold the booking.
void check_bookable(const Schedule& schedule, const Reservation& booking);

// Like every operation on the schedule, it throws a Refusal and leaves the rolling back to its caller.
std::vector<ReservationId> book(Schedule& schedule, const Person& person, const BookingRequest& request);

// The earliest start of such a booking, from `request.start` or now on, or `never`.
Time earliest_booking(const Schedule& schedule, const Person& person, const BookingRequest& request);

// A booking with only its GPUs and shape filled in. Throws a Refusal that names the most that is possible.
Reservation shaped_booking(const Cluster& cluster, const BookingRequest& request, const Bookable& bookable = {});

} // namespace gpuresv
