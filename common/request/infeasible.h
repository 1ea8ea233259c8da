// Says what is wrong with a request that no nodes could ever meet.
#pragma once

#include "common/model/config.h"
#include "common/model/reason.h"
#include "common/request/shape.h"

namespace gpuresv {

// The classes that a job may be given, cheapest first. A named booking decides by itself, so it opens them all.
Names candidate_classes(const std::vector<GpuAsk>& asks, const Cluster& cluster, const Config& config,
                        bool named_booking);

// An unknown class, or a kind of request that cannot be guaranteed.
std::optional<Reason> unsupported(const JobRequest& request, const Cluster& cluster);

Reason unknown_class(const std::string& gpu_class, const Cluster& cluster);

// For a request that would fit but for its --nodelist, --exclude or --constraint.
Reason no_matching_node(const JobRequest& request, const Cluster& cluster);

// "--nodelist='g1' --constraint='a100'".
std::string selection_text(const JobRequest& request);

// Which of GPUs, cores, memory or the number of nodes falls short, and the most that is possible.
Reason infeasible(const JobRequest& request, const Cluster& cluster, const Config& config);
Reason too_far_apart(const JobRequest& request);

} // namespace gpuresv
