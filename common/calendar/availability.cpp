#include "common/calendar/availability.h"

namespace gpuresv {

std::vector<Availability> availability(const Board& board, const std::string& gpu_class, Interval span) {
    std::map<Time, Availability> changes{{span.start, {}}};
    for (NodeIndex index = 0; index < board.cluster().nodes.size(); ++index) {
        const auto& node = board.cluster().nodes[index];
        const int all = count_of(node.gpus, gpu_class);
        if (all == 0 || !node.up)
            continue;
        const auto one = node.load_of({.gpus = {{gpu_class, 1}}});
        const auto slot = static_cast<std::size_t>(std::find(one.gpus.begin(), one.gpus.end(), 1) - one.gpus.begin());
        const auto add = [&](unsigned kinds, int Availability::*count, const auto& count_for) {
            int before = 0;
            for (const auto& [time, load] : board.calendar.steps(index, span, {kinds}))
                if (const int now = count_for(std::min(all, load.gpus.at(slot))); now != before && time < span.end)
                    changes[time].*count += now - std::exchange(before, now);
        };
        add(prior_claims, &Availability::free, [&](int taken) { return all - taken; });
        add(Claim::window | Claim::floating, &Availability::set_aside, [](int taken) { return taken; });
    }

    std::vector<Availability> stretches;
    Availability current;
    for (const auto& [time, change] : changes) {
        if (!stretches.empty() && change.free == 0 && change.set_aside == 0)
            continue;
        if (!stretches.empty())
            stretches.back().span.end = time;
        current = {{time, span.end}, current.free + change.free, current.set_aside + change.set_aside};
        stretches.push_back(current);
    }
    return stretches;
}

} // namespace gpuresv
