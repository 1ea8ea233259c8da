#include "common/config/ports.h"

#include "common/base/refusal.h"

#include <algorithm>
#include <fmt/core.h>
#include <stdexcept>

namespace gpuresv {
namespace {

// Only root may listen on a lower one.
constexpr int lowest_port = 1024;
constexpr int highest_port = 65535;

// Null if the port is free.
const PortRange* range_with(int port, const TakenPorts& taken) {
    const auto found = std::find_if(taken.begin(), taken.end(),
                                    [&](const PortRange& range) { return range.first <= port && port <= range.last; });
    return found == taken.end() ? nullptr : &*found;
}

} // namespace

int free_port_from(int wanted, const TakenPorts& taken) {
    // A range may reach to the highest port, and then the search goes on from the lowest.
    for (int port : {wanted, lowest_port}) {
        while (const auto* range = range_with(port, taken))
            port = range->last + 1;
        if (port <= highest_port)
            return port;
    }
    throw std::runtime_error("slurm.conf leaves no port for gpuresv. Make SrunPortRange or SlurmctldPort narrower.");
}

void require_free_port(int port, const TakenPorts& taken) {
    if (const auto* range = range_with(port, taken))
        throw malformed(fmt::format("{} is Slurm's, by {}={}{} in slurm.conf. Choose another, or remove this key to "
                                    "get a free one.",
                                    port, range->setting, range->first,
                                    range->last > range->first ? fmt::format("-{}", range->last) : ""));
}

} // namespace gpuresv
