#include "common/request/need.h"

namespace gpuresv {

void Candidates::add(const Slot& slot) {
    if (stretches_.empty() || stretches_.back().first.load != slot.load ||
        stretches_.back().first.node + stretches_.back().second != slot.node)
        stretches_.emplace_back(slot, 0);
    ++stretches_.back().second;
    ++size_;
}

Slots Candidates::all() const {
    Slots slots;
    each([&](const Slot& slot) { slots.push_back(slot); });
    return slots;
}

bool Need::is_local() const {
    const auto* topology = locality.topology;
    return nodes > 1 && topology && !topology->nodes.empty() && (locality.contiguous || !topology->switches.empty());
}

std::size_t Need::deciding() const {
    const bool has_quota =
        std::any_of(quotas.begin(), quotas.end(), [](const Quota& quota) { return quota.count > 0; });
    return static_cast<std::size_t>(std::max(1, has_quota || is_local() ? candidates.size() : nodes));
}

std::optional<Slots> Need::any() const {
    return choose([](const Slot&) { return std::optional(0); });
}

void Need::add_quotas(const Constraint::Alternative& alternative, const Cluster& cluster) {
    for (const auto& [test, count] : alternative.quotas) {
        auto& quota = quotas.emplace_back(Quota{.count = count});
        for (const auto& slot : candidates.all())
            if (Constraint::passes(test, cluster.nodes[slot.node].features))
                quota.nodes.push_back(slot.node);
    }
}

std::optional<Slots> Need::take(const Slots& ranked) const {
    std::vector<bool> taken(ranked.size());
    for (const auto& quota : quotas) {
        const auto counts = [&](std::size_t rank) {
            return std::binary_search(quota.nodes.begin(), quota.nodes.end(), ranked[rank].node);
        };
        int missing = quota.count;
        for (std::size_t rank = 0; rank < ranked.size(); ++rank)
            missing -= taken[rank] && counts(rank) ? 1 : 0;
        for (std::size_t rank = 0; rank < ranked.size() && missing > 0; ++rank) {
            if (!taken[rank] && counts(rank)) {
                taken[rank] = true;
                --missing;
            }
        }
        if (missing > 0)
            return std::nullopt;
    }

    auto spare = nodes - std::count(taken.begin(), taken.end(), true);
    Slots chosen;
    for (std::size_t rank = 0; rank < ranked.size(); ++rank)
        if (taken[rank] || spare-- > 0)
            chosen.push_back(ranked[rank]);
    if (std::ssize(chosen) != nodes)
        return std::nullopt;
    return chosen;
}

Placement placement_of(const Slots& slots, const Cluster& cluster) {
    Placement placement;
    for (const auto& slot : slots)
        placement.push_back(cluster.nodes[slot.node].share_of(slot.load));
    std::sort(placement.begin(), placement.end(),
              [](const auto& left, const auto& right) { return left.node < right.node; });
    return placement;
}

Slots slots_of(const Placement& placement, const Cluster& cluster, Tenant tenant) {
    Slots slots;
    for (const auto& share : placement)
        if (const auto node = cluster.find(share.node))
            slots.push_back({*node, cluster.nodes[*node].load_of(share), tenant});
    return slots;
}

} // namespace gpuresv
