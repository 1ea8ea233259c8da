// Turns the tasks of the Alibaba trace into jobs and bookings.
#pragma once

#include "tests/sim/slurm.h"

namespace gpuresv::sim {

struct TraceTask {
    Duration arrival;
    Duration length;
    int gpus = 0;
    int cores = 0;
    bool best_effort = false;
};

// How what the trace lacks is made up. The numbers are percentages.
struct Rule {
    std::string name;
    // Of the tasks that are not best-effort and run for 10 minutes or more.
    int booked = 30;
    // Of the bookings.
    int no_shows = 10;
    // Of the tasks: those that ask for less time than they need.
    int underestimates = 30;
    // Of the tasks that the trace marks as best-effort: those that are submitted so.
    int best_effort = 100;
};

// One task. It has a user of its own, so that no job strays into another's booking.
struct WorkItem {
    Script script;
    Time arrival;
    std::optional<BookingRequest> booking;
    Time booked_at;
    bool no_show = false;
};

// Throws if the folder has no readable trace.
std::vector<TraceTask> read_trace(const std::string& folder);

// `load` is the GPU time that the tasks need, in percent of what the site has while they arrive.
std::vector<WorkItem> derive_work(const std::vector<TraceTask>& trace, const Site& site, int load, const Rule& rule,
                                  std::uint64_t seed);

} // namespace gpuresv::sim
