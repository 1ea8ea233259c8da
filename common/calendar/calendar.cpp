#include "common/calendar/calendar.h"

namespace gpuresv {

View View::skipping(std::function<bool(const Claim&)> also) const {
    return {kinds, [first = skip, also = std::move(also)](const Claim& claim) {
                return (first && first(claim)) || also(claim);
            }};
}

View View::skipping(unsigned owner_kinds, std::int64_t owner) const {
    return skipping([=](const Claim& claim) { return (claim.kind & owner_kinds) != 0 && claim.owner == owner; });
}

Calendar::Calendar(const Cluster& cluster) : claims_(cluster.nodes.size()) {
    for (const auto& node : cluster.nodes)
        capacities_.push_back(node.up ? node.capacity() : Load{});
}

void Calendar::add(NodeIndex node, const Claim& claim) {
    if (!claim.span.empty() && claim.load != Load{})
        claims_[node].push_back(claim);
}

void Calendar::add(const Slots& slots, Claim::Kind kind, std::int64_t owner, Interval span) {
    for (const auto& slot : slots)
        add(slot.node, {kind, owner, span, slot.load});
}

void Calendar::remove(NodeIndex node, unsigned kinds, std::int64_t owner) {
    std::erase_if(claims_[node], [&](const Claim& claim) { return (claim.kind & kinds) != 0 && claim.owner == owner; });
}

std::vector<std::pair<Time, Load>> Calendar::steps(NodeIndex node, Interval span, const View& view) const {
    struct Edge {
        Time time;
        const Load* load;
        bool begins;
    };
    std::vector<Edge> edges;
    for (const auto& claim : claims_[node]) {
        if (const auto inside = claim.span.within(span); !inside.empty() && view.sees(claim)) {
            edges.push_back({inside.start, &claim.load, true});
            edges.push_back({inside.end, &claim.load, false});
        }
    }
    std::sort(edges.begin(), edges.end(), [](const Edge& left, const Edge& right) { return left.time < right.time; });

    std::vector<std::pair<Time, Load>> steps{{span.start, {}}};
    for (const auto& edge : edges) {
        if (edge.time != steps.back().first)
            steps.emplace_back(edge.time, steps.back().second);
        auto& sum = steps.back().second;
        sum = edge.begins ? sum + *edge.load : sum - *edge.load;
    }
    if (steps.back().first < span.end)
        steps.emplace_back(span.end, Load{});
    return steps;
}

Load Calendar::room(NodeIndex node, Interval span, const View& view) const {
    Load peak;
    for (const auto& step : steps(node, span, view))
        peak = peak.at_least(step.second);
    return capacities_[node] - peak;
}

bool Calendar::fits(const Slots& slots, Interval span, const View& view) const {
    return std::all_of(slots.begin(), slots.end(), [&](const Slot& slot) { return fits(slot, span, view); });
}

Time Calendar::earliest(const Slot& slot, Time from, Duration length, const View& view) const {
    const auto all = steps(slot.node, {from, never}, view);
    Time start = from;
    for (std::size_t step = 0; step + 1 < all.size() && all[step].first < after(start, length); ++step)
        if (!slot.load.fits(capacities_[slot.node] - all[step].second))
            start = all[step + 1].first;
    return start;
}

Time Calendar::earliest(const Need& need, Time from, Duration length, const View& view) const {
    std::vector<Time> starts(need.candidates.size(), Time{});
    // No node's start can be sooner than it was in the round before, so each round moves on or finds the answer.
    while (from < never) {
        for (std::size_t index = 0; index < starts.size(); ++index)
            if (starts[index] < from)
                starts[index] = earliest(need.candidates[index], from, length, view);
        const auto start_of = [&](const Slot& slot) {
            return std::optional(starts[static_cast<std::size_t>(&slot - need.candidates.data())]);
        };
        const auto chosen = need.choose(start_of);
        if (!chosen)
            return never;
        Time last = from;
        for (const auto& slot : *chosen)
            last = std::max(last, earliest(slot, from, length, view));
        if (last == from)
            return from;
        from = last;
    }
    return never;
}

Time Calendar::next(const Slots& slots, unsigned kinds, Time from) const {
    Time first = never;
    for (const auto& slot : slots)
        for (const auto& claim : claims_[slot.node])
            if ((claim.kind & kinds) != 0 && claim.span.end > from)
                first = std::min(first, claim.span.start);
    return first;
}

} // namespace gpuresv
