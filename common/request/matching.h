// Which bookings a job may use. The job_submit plugin and the daemon both ask.
#pragma once

#include "common/model/reservation.h"
#include "common/request/demand.h"

namespace gpuresv {

using Bookings = std::vector<const Reservation*>;

struct Applicant {
    const JobRequest& request;
    const Demand& demand;
    Uid user;
    const std::string& workspace;
};

struct Matches {
    // Large enough if they were empty, in the order to try them: open ones first, and own before the team's.
    Bookings usable;
    // Why a booking that it names, or that matches it, is of no use.
    std::optional<Reason> problem;
    // When another comes within the wait_horizon.
    Time next_in_reach = never;
};

// `bookings` are the user's own in every workspace, and the team bookings of the job's.
Matches matching_bookings(const Bookings& bookings, const Applicant& job, const Config& config, Time now);

int gpus_asked(const Option& option);

// Whether the booking has the option's class, and GPUs enough in a shape that holds it.
bool suits(const Option& option, const Reservation& booking);

// `bookings` are searched for near misses.
Reason leases_are_off(const Bookings& bookings, const std::string& workspace, const Zone& zone, bool one_is_to_come);
Reason best_effort_is_off();

} // namespace gpuresv
