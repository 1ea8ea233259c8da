// Decides whether a job must pass the gate, and what a job that need not must give up on managed nodes.
#pragma once

#include "common/model/cluster.h"
#include "common/model/job_request.h"

#include <functional>

namespace gpuresv {

// Whether it asks for GPUs, or parts of them, by name.
bool names_gpus(const JobRequest& request);

// Whether a fence keeps some of the node's cores for a booking, and leaves the others to jobs without GPUs.
using IsBooked = std::function<bool(const Node&)>;
inline bool always_booked(const Node& /*node*/) { return true; }

// Nothing if the job could get a managed GPU. Otherwise its request, changed only so far that it takes no whole
// managed node, and no more of a booked node's memory than goes with its cores. `cluster` is null if it is not known.
std::optional<JobRequest> ungated(const JobRequest& request, const Cluster* cluster,
                                  const IsBooked& is_booked = always_booked);

// False for a partition that was added after `cluster` was read.
bool knows_partitions(const Cluster& cluster, const JobRequest& request);

} // namespace gpuresv
