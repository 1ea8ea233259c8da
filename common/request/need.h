// Choosing nodes for something that needs several alike.
#pragma once

#include "common/model/cluster.h"
#include "common/request/constraint.h"

#include <optional>

namespace gpuresv {

// A node, what would be taken of it, and by whom.
struct Slot {
    NodeIndex node;
    Load load;
    Tenant tenant;
};
using Slots = std::vector<Slot>;

// "At least `count` of these nodes", which are sorted: --nodelist, or a constraint such as "a*2".
struct Quota {
    std::vector<NodeIndex> nodes;
    int count = 0;
};

// Slots in the order of their nodes. A long queue has thousands of these, so neighbours that are alike are stored once.
class Candidates {
public:
    void add(const Slot& slot);
    int size() const { return size_; }
    Slots all() const;

    void each(const auto& visit) const {
        for (auto [slot, count] : stretches_)
            for (; count > 0; --count, ++slot.node)
                visit(std::as_const(slot));
    }

private:
    // The first slot of each, and how many there are.
    std::vector<std::pair<Slot, std::size_t>> stretches_;
    int size_ = 0;
};

// How close together the nodes must be.
struct Locality {
    // Null if it does not matter.
    const Topology* topology = nullptr;
    // --switches, or 0, and --contiguous.
    int most_leaves = 0;
    bool contiguous = false;
};

// A cost that is a pair has the topology between its parts. The first outweighs it, and the second only breaks ties.
template <class Cost> const Cost& before_topology(const Cost& cost) { return cost; }
template <class First, class Second> const First& before_topology(const std::pair<First, Second>& cost) {
    return cost.first;
}

struct Need;
// locality.cpp: the closest nodes within the shortest beginning of `ranked` that has any. `ends` are the lengths to
// try.
std::optional<Slots> take_locally(const Need& need, const Slots& ranked, const std::vector<std::size_t>& ends);

struct Need {
    int nodes = 1;
    Candidates candidates;
    std::vector<Quota> quotas;
    Locality locality;

    // Adds those of a constraint, once the candidates are there.
    void add_quotas(const Constraint::Alternative& alternative, const Cluster& cluster);

    void keep_only(const auto& suits) {
        std::exchange(candidates, {}).each([&](const Slot& slot) {
            if (suits(slot))
                candidates.add(slot);
        });
    }

    // The first candidates that together meet the need.
    std::optional<Slots> any() const;

    // The candidates of lowest cost. `cost` gives nothing for a node that will not do.
    template <class Cost> std::optional<Slots> choose(Cost cost) const {
        using Costed = std::pair<typename decltype(cost(Slot{}))::value_type, Slot>;
        std::vector<Costed> best;
        const std::size_t most = deciding();
        candidates.each([&](const Slot& slot) {
            auto found = cost(slot);
            if (!found || (best.size() == most && !(*found < best.back().first)))
                return;
            if (best.size() == most)
                best.pop_back();
            const auto no_worse = [&](const Costed& other) { return !(*found < other.first); };
            best.insert(std::partition_point(best.begin(), best.end(), no_worse), {std::move(*found), slot});
        });
        Slots ranked;
        for (const auto& entry : best)
            ranked.push_back(entry.second);
        if (!is_local())
            return take(ranked);
        std::vector<std::size_t> ends_of_equals;
        for (std::size_t end = 1; end <= best.size(); ++end)
            if (end == best.size() || before_topology(best[end - 1].first) < before_topology(best[end].first))
                ends_of_equals.push_back(end);
        return take_locally(*this, ranked, ends_of_equals);
    }

    // How many of the best candidates can matter.
    std::size_t deciding() const;

    // The first of `ranked` that together meet the need, wherever they are.
    std::optional<Slots> take(const Slots& ranked) const;

private:
    bool is_local() const;
};

Placement placement_of(const Slots& slots, const Cluster& cluster);
// Leaves out nodes that are gone.
Slots slots_of(const Placement& placement, const Cluster& cluster, Tenant tenant = {});

} // namespace gpuresv
