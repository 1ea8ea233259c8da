// Chooses nodes that Slurm lets one job span, and among those the closest.
#include "common/request/need.h"

#include <map>
#include <set>

namespace gpuresv {
namespace {

class LocalChoice {
public:
    LocalChoice(const Need& need, std::span<const Slot> ranked)
        : need_(need), topology_(*need.locality.topology), ranked_(ranked) {}

    // As in Slurm, --contiguous replaces the switches.
    std::optional<Slots> take() const { return need_.locality.contiguous ? take_contiguous() : take_by_switch(); }

private:
    std::size_t position_of(const Slot& slot) const { return topology_.nodes[slot.node].position; }

    std::optional<Slots> take_contiguous() const {
        Slots in_order(ranked_.begin(), ranked_.end());
        std::sort(in_order.begin(), in_order.end(),
                  [&](const Slot& left, const Slot& right) { return position_of(left) < position_of(right); });
        for (auto first = in_order.begin(); in_order.end() - first >= need_.nodes; ++first)
            if (const auto last = first + (need_.nodes - 1);
                std::cmp_equal(position_of(*last) - position_of(*first), need_.nodes - 1))
                if (auto slots = need_.take({first, last + 1}))
                    return slots;
        return std::nullopt;
    }

    // The lowest switch that has enough. Of equals the one with the fewest to spare, which keeps others for large jobs.
    std::optional<Slots> take_by_switch() const {
        std::map<std::size_t, Slots> beneath;
        for (const auto& slot : ranked_)
            for (const auto index : topology_.nodes[slot.node].switches)
                beneath[index].push_back(slot);
        std::set<std::tuple<int, std::size_t, std::size_t>> in_order;
        for (const auto& [index, slots] : beneath)
            if (const auto& top = topology_.switches[index];
                std::ssize(slots) >= need_.nodes && need_.nodes > top.inner_block_size)
                in_order.emplace(top.level, slots.size(), index);
        for (const auto& [level, size, index] : in_order)
            if (auto slots = take_beneath(topology_.switches[index], std::move(beneath[index])))
                return slots;
        return std::nullopt;
    }

    // Fills the leaves that hold a required node, and then the fullest, so that the job spans the fewest.
    std::optional<Slots> take_beneath(const Switch& top, Slots slots) const {
        const bool is_block = top.inner_block_size > 0;
        const auto leaf_of = [&](const Slot& slot) {
            const auto& above = topology_.nodes[slot.node].switches;
            return *std::find_if(above.begin(), above.end(), [&](std::size_t index) {
                return !is_block || topology_.switches[index].level >= top.level - 1;
            });
        };
        std::map<std::size_t, std::pair<bool, int>> worth;
        for (const auto& slot : slots) {
            auto& [has_required, count] = worth[leaf_of(slot)];
            has_required = has_required || is_required(slot);
            ++count;
        }
        std::stable_sort(slots.begin(), slots.end(), [&](const Slot& left, const Slot& right) {
            return std::pair{worth[leaf_of(right)], leaf_of(left)} < std::pair{worth[leaf_of(left)], leaf_of(right)};
        });
        auto taken = need_.take(slots);
        std::set<std::size_t> leaves;
        for (const auto& slot : taken.value_or(Slots{}))
            leaves.insert(leaf_of(slot));
        const int most = is_block ? divide_up(need_.nodes, top.inner_block_size) : need_.locality.most_leaves;
        return most == 0 || std::ssize(leaves) <= most ? std::move(taken) : std::nullopt;
    }

    bool is_required(const Slot& slot) const {
        return std::any_of(need_.quotas.begin(), need_.quotas.end(), [&](const Quota& quota) {
            return quota.count == std::ssize(quota.nodes) &&
                   std::binary_search(quota.nodes.begin(), quota.nodes.end(), slot.node);
        });
    }

    const Need& need_;
    const Topology& topology_;
    std::span<const Slot> ranked_;
};

} // namespace

std::optional<Slots> take_locally(const Need& need, const Slots& ranked, const std::vector<std::size_t>& ends) {
    const auto take_from = [&](std::size_t end) { return LocalChoice(need, std::span(ranked).first(end)).take(); };
    const auto shortest =
        std::partition_point(ends.begin(), ends.end(), [&](std::size_t end) { return !take_from(end); });
    return shortest == ends.end() ? std::nullopt : take_from(*shortest);
}

} // namespace gpuresv
