#include "common/bookings/booking_shape.h"

#include "common/base/refusal.h"
#include "common/calendar/placing.h"
#include "common/request/infeasible.h"

#include <fmt/core.h>

namespace gpuresv {
namespace {

std::string class_of(const Cluster& cluster, const BookingRequest& request) {
    const auto known = cluster.classes();
    if (request.gpu_class.empty() && known.size() == 1)
        return known.front();
    if (request.gpu_class.empty())
        throw malformed("Name a class with --class: " + join(known) + '.');
    if (!contains(known, request.gpu_class))
        throw denied("UnknownGpuClass", unknown_class(request.gpu_class, cluster).detail);
    return request.gpu_class;
}

int gpu_count(const BookingRequest& request) {
    const int nodes = std::max(1, request.nodes);
    const int gpus = request.gpus > 0 ? request.gpus : nodes * std::max(1, request.gpus_per_node);
    if (request.gpus_per_node > 0 &&
        (request.nodes > 0 ? gpus != nodes * request.gpus_per_node : gpus % request.gpus_per_node != 0))
        throw malformed(fmt::format("--gpus {} does not fit --gpus-per-node {}{}.", gpus, request.gpus_per_node,
                                    request.nodes > 0 ? fmt::format(" on --nodes {}", nodes) : ""));
    if (gpus < nodes)
        throw malformed(fmt::format("--gpus {} cannot be spread over --nodes {}.", gpus, nodes));
    return gpus;
}

bool could_ever_hold(const Cluster& cluster, const Wish& wish) {
    const auto enough = [&](int gpus, int nodes) {
        const auto needs = needs_of(cluster, wish, gpus);
        return std::any_of(needs.begin(), needs.end(), [&](const Need& need) {
            return nodes < need.nodes ? need.candidates.size() >= nodes : need.any().has_value();
        });
    };
    const int each = wish.gpus / wish.shape.nodes;
    return enough(each, wish.shape.nodes) && enough(each + 1, wish.gpus % wish.shape.nodes);
}

Refusal cannot_hold(const Cluster& cluster, const Wish& wish) {
    int nodes = 0;
    Node most;
    for (const auto& node : cluster.nodes) {
        if (const int gpus = count_of(node.gpus, wish.gpu_class); gpus > 0) {
            ++nodes;
            most.gpus = {{wish.gpu_class, std::max(gpus, total_of(most.gpus))}};
            most.cores = std::max(most.cores, node.cores * node.cpus_per_core);
            most.memory = std::max(most.memory, node.memory);
        }
    }
    const auto& shape = wish.shape;
    const auto asked = fmt::format("{}{}{}{}", gpus_text(wish.gpus, wish.gpu_class),
                                   shape.cpus > 0 ? fmt::format(", {} a node", counted(shape.cpus, "CPU")) : "",
                                   shape.memory > 0 ? fmt::format(", {} MB of memory a node", shape.memory) : "",
                                   shape.constraint.empty() ? "" : ", --constraint " + quote(shape.constraint));
    return denied(
        "RequestInfeasible",
        fmt::format(
            "No nodes could ever hold {} in this shape. The class has {} on {}, with at most {}, {} and {} MB each.",
            asked, counted(count_of(cluster.all_gpus(), wish.gpu_class), "GPU"), counted(nodes, "node"),
            counted(total_of(most.gpus), "GPU"), counted(most.cores, "CPU"), most.memory));
}

} // namespace

Reservation shaped_booking(const Cluster& cluster, const BookingRequest& request) {
    Wish wish{.gpu_class = class_of(cluster, request),
              .gpus = gpu_count(request),
              .shape = {.cpus = request.cpus, .memory = request.memory, .constraint = request.constraint}};
    int widest = 1;
    for (const auto& node : cluster.nodes)
        widest = std::max(widest, count_of(node.gpus, wish.gpu_class));
    const int fixed = request.gpus_per_node > 0 ? wish.gpus / request.gpus_per_node : request.nodes;
    const int most = fixed > 0 ? fixed : std::min(wish.gpus, static_cast<int>(cluster.nodes.size()));
    for (wish.shape.nodes = fixed > 0 ? fixed : divide_up(wish.gpus, widest); wish.shape.nodes <= most;
         ++wish.shape.nodes)
        if (could_ever_hold(cluster, wish))
            return {.gpus = {{wish.gpu_class, wish.gpus}}, .shape = wish.shape};
    throw cannot_hold(cluster, wish);
}

} // namespace gpuresv
