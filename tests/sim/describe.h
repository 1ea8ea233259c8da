// Sites and jobs as a replay prints them.
#pragma once

#include "tests/sim/slurm.h"

#include <fmt/core.h>

namespace gpuresv::sim {

inline std::string describe(const Site& site) {
    const auto& config = site.config;
    return fmt::format("{} on {} nodes, {} guaranteed to lab; notice {}, grace {}, lease_buffer {}, headroom {}%, "
                       "clean-up {}, {}",
                       gpus_text(site.cluster.all_gpus()), site.cluster.nodes.size(),
                       total_of(config.workspaces[1].guaranteed_gpus), duration_text(config.notice),
                       duration_text(config.grace), duration_text(config.lease_buffer), config.headroom_percent,
                       duration_text(site.clean_up), config.workspaces[0].member_budget ? "a budget" : "no budget");
}

inline std::string describe(const Script& script) {
    const auto& request = script.request;
    const auto option = [](bool set, const std::string& text) { return set ? " --" + text : ""; };
    return fmt::format("u{} -A {} -N{} --gres=gpu:{}:{} -c{}", script.user, request.account, script.nodes,
                       script.gpu_class, script.gpus, script.cores) +
           option(!request.partition.empty(), "partition=" + request.partition) +
           option(script.priority > 0, fmt::format("priority={}", script.priority)) +
           option(request.time_limit.has_value(), "time=" + duration_text(limit_of(request))) +
           option(request.time_min.has_value(), "time-min=" + duration_text(request.time_min.value_or(0s))) +
           option(!request.booking.empty(), "reservation=" + request.booking) + option(request.exclusive, "exclusive") +
           option(request.best_effort, "gpuresv-best-effort") + option(request.no_overstay, "gpuresv-no-overstay") +
           option(request.signal != 0, "signal=@" + duration_text(request.signal_lead)) +
           option(script.array_size > 0, fmt::format("array=0-{}%{}", script.array_size - 1, script.throttle)) +
           option(!script.requeue, "no-requeue") + ", needing " + duration_text(script.work);
}

} // namespace gpuresv::sim
