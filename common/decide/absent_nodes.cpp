// Looks after the bookings whose nodes are out of service or powered down, while there is still time.
#include "common/decide/stages.h"

#include <fmt/core.h>

namespace gpuresv {
namespace {

// Slurm needs a moment to begin a boot, and may limit how many it begins in a minute.
constexpr Duration time_to_begin_boot = 1min;
constexpr std::size_t most_named = 10;

} // namespace

std::string bookings_at_risk(Pass& pass) {
    Names nodes;
    std::set<ReservationId> at_risk;
    for (NodeIndex node = 0; node < pass.cluster().nodes.size(); ++node) {
        if (pass.in_service(node))
            continue;
        const auto& name = pass.cluster().nodes[node].name;
        const Time back = pass.expected_back(node);
        for (const auto& entry : pass.ledger.timetable().on(name)) {
            if (entry.span.start < back)
                continue;
            at_risk.insert(entry.booking);
            if (nodes.empty() || nodes.back() != name)
                nodes.push_back(name);
            // The expected return moves on twice as fast as the clock.
            pass.timers.set(pass.now + (entry.span.start - back) / 2 + 1s);
        }
    }
    Names numbers;
    for (const auto id : at_risk)
        numbers.push_back(std::to_string(format_as(id)));
    return at_risk.empty() ? ""
                           : fmt::format("These bookings are at risk while {} out of service: {}.",
                                         first_few(nodes, most_named) + (nodes.size() == 1 ? " is" : " are"),
                                         first_few(numbers, most_named));
}

Names nodes_to_wake(Pass& pass) {
    Names nodes;
    for (const auto& name : pass.seen.asleep) {
        const auto node = pass.cluster().find(name);
        if (!node || !pass.in_service(*node))
            continue;
        // Once a booking is open, Slurm wakes its nodes for its first job.
        const auto& bookings = pass.ledger.timetable().on(name);
        const auto next =
            std::ranges::find_if(bookings, [&](const auto& entry) { return entry.span.start > pass.now; });
        if (next != bookings.end() &&
            pass.timers.reached_or_set(next->span.start - pass.cluster().boot_time - time_to_begin_boot))
            nodes.push_back(name);
    }
    return nodes;
}

} // namespace gpuresv
