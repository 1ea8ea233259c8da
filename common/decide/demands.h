// Resolves each distinct request once, for as long as a job has it and neither the cluster nor the settings change.
#pragma once

#include "common/calendar/world.h"
#include "common/request/demand.h"

#include <unordered_map>

namespace gpuresv {

class Demands {
public:
    // Forgets what is outdated, and what the last pass did not ask for.
    void begin_pass(const World& world);

    // The answer stays in its place until the next pass begins.
    const std::variant<Demand, Reason>& of(const JobRequest& request, const Submitter& submitter, const Config& config);

private:
    struct Known {
        JobRequest request;
        Submitter submitter;
        std::variant<Demand, Reason> answer;
        bool asked = true;
    };

    // A copy, because the answers point to its partitions.
    std::shared_ptr<const Cluster> cluster_;
    std::string settings_;
    // By the request's hash.
    std::unordered_multimap<std::size_t, Known> known_;
};

} // namespace gpuresv
