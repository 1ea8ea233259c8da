// A job's request, resolved against the cluster and its partitions' rules: every way in which it could run, or why
// there is none.
#pragma once

#include "common/model/config.h"
#include "common/model/reason.h"
#include "common/request/need.h"
#include "common/request/shape.h"

#include <variant>

namespace gpuresv {

struct Option {
    Shape shape;
    // Among all nodes, also those out of service.
    Need need;
    // That of all its candidates, and how long Slurm would spare the job if it can be preempted.
    Tenant tenant;
    Duration exempt_time{};
    // Slurm's hard limit, and what the job asks to have guaranteed.
    Duration limit = forever;
    Duration runtime{};
    bool runtime_from_partition = false;
    // A job that could run on fewer nodes is spread out only to match the shape of a booking.
    bool only_in_booking = false;

    // The runtime and its buffer, as far as the job can use them.
    Duration lease_length(const Config& config, Duration longest_lease) const;
};

struct Demand {
    // In order of preference, and never empty.
    std::vector<Option> options;
    bool best_effort = false;
    // It asked for best-effort where that is off.
    bool best_effort_ignored = false;
    // Whether --nodelist, --exclude or --constraint keep it from some nodes that could hold it.
    bool selective = false;
    // Slurm's word for why none of its partitions would start it, or "". The options then disregard that, and must not
    // be acted on. The job is not wrong in itself: a partition, an account or a QOS can be changed.
    std::string_view blocked;
};

enum class Search { first_option, all_options };

// A Reason if the request is wrong in itself. The job_submit plugin refuses with it.
std::variant<Demand, Reason> resolve(const JobRequest& request, const Cluster& cluster, const Config& config,
                                     Search search = Search::all_options, const Submitter& submitter = {});

// Such a job gives way to waiting leases once its guarantee is over.
inline bool chose_to_overstay(const JobRequest& request) { return request.time_min || !request.booking.empty(); }

} // namespace gpuresv
