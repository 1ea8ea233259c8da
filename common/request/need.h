// Choosing nodes for something that needs several alike.
#pragma once

#include "common/cluster/cluster.h"
#include "common/request/constraint.h"

#include <optional>

namespace gpuresv {

// A node, and what would be taken of it.
struct Slot {
    NodeIndex node;
    Load load;
};
using Slots = std::vector<Slot>;

// "At least `count` of these nodes", which are sorted: --nodelist, or a constraint such as "a*2".
struct Quota {
    std::vector<NodeIndex> nodes;
    int count = 0;
};

struct Need {
    int nodes = 1;
    Slots candidates;
    std::vector<Quota> quotas;

    // Adds those of a constraint, once the candidates are there.
    void add_quotas(const Constraint::Alternative& alternative, const Cluster& cluster);

    // The first of `ranked` that together meet the need.
    std::optional<Slots> take(const Slots& ranked) const;

    // The candidates of lowest cost. `cost` gives nothing for a node that will not do.
    template <class Cost> std::optional<Slots> choose(Cost cost) const {
        std::vector<std::pair<typename decltype(cost(candidates.front()))::value_type, std::size_t>> costs;
        for (std::size_t index = 0; index < candidates.size(); ++index)
            if (auto found = cost(candidates[index]))
                costs.emplace_back(std::move(*found), index);
        std::sort(costs.begin(), costs.end());
        Slots ranked;
        for (const auto& entry : costs)
            ranked.push_back(candidates[entry.second]);
        return take(ranked);
    }
};

Placement placement_of(const Slots& slots, const Cluster& cluster);
// Leaves out nodes that are gone.
Slots slots_of(const Placement& placement, const Cluster& cluster);

} // namespace gpuresv
