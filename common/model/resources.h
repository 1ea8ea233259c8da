// Amounts of GPUs, cores and memory.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace gpuresv {

using Megabytes = std::int64_t;

// Larger amounts are read as this. No node has these 64 PiB, and a count of CPUs or GPUs times this does not overflow.
inline constexpr Megabytes largest_memory = Megabytes{1} << 36;
constexpr Megabytes megabytes(std::uint64_t amount) {
    return static_cast<Megabytes>(std::min<std::uint64_t>(amount, largest_memory));
}

template <class Number> constexpr Number divide_up(Number amount, Number divisor) {
    return (amount + divisor - 1) / divisor;
}

// The class of GPUs that have no type.
inline const std::string untyped_class = "gpu";

struct GpuCount {
    std::string gpu_class;
    int count = 0;

    bool operator==(const GpuCount&) const = default;
    static void fields(auto& self, auto&& field) {
        field("class", self.gpu_class);
        field("count", self.count);
    }
};
using GpuCounts = std::vector<GpuCount>;

int count_of(const GpuCounts& counts, std::string_view gpu_class);
int total_of(const GpuCounts& counts);
void add_to(GpuCounts& counts, const std::string& gpu_class, int count);
// "medium", or "medium+large" for a job that has both.
std::string classes_text(const GpuCounts& counts);
// "2 medium GPUs".
std::string gpus_text(const GpuCounts& counts);
std::string gpus_text(int count, const std::string& gpu_class);

// Of a generic resource other than GPUs. Sites count bytes in these, so the count has all of Slurm's 64 bits.
struct GresCount {
    std::string name;
    std::uint64_t count = 0;

    bool operator==(const GresCount&) const = default;
    static void fields(auto& self, auto&& field) {
        field("class", self.name);
        field("count", self.count);
    }
};
using GresCounts = std::vector<GresCount>;

std::uint64_t count_of(const GresCounts& counts, std::string_view name);

// What is held of one node.
struct Share {
    std::string node;
    GpuCounts gpus;
    int cores = 0;
    Megabytes memory = 0;

    bool operator==(const Share&) const = default;
    static void fields(auto& self, auto&& field) {
        field("node", self.node);
        field("gpus", self.gpus);
        field("cores", self.cores);
        field("memory", self.memory);
    }
};
using Placement = std::vector<Share>;

GpuCounts gpus_of(const Placement& placement);
int gpus_on(const Placement& placement, std::string_view node);
std::vector<std::string> nodes_of(const Placement& placement);

inline constexpr std::size_t max_classes_per_node = 8;

// A Share in the form that is quick to reckon with. It has meaning only beside its node, whose order of
// classes `gpus` follows.
struct Load {
    std::array<int, max_classes_per_node> gpus{};
    int cores = 0;
    Megabytes memory = 0;

    template <class Combine> static Load combined(const Load& left, const Load& right, Combine combine) {
        Load result{.cores = combine(left.cores, right.cores), .memory = combine(left.memory, right.memory)};
        for (std::size_t slot = 0; slot < max_classes_per_node; ++slot)
            result.gpus[slot] = combine(left.gpus[slot], right.gpus[slot]);
        return result;
    }

    friend Load operator+(const Load& left, const Load& right) {
        return combined(left, right, [](auto first, auto second) { return first + second; });
    }
    friend Load operator-(const Load& left, const Load& right) {
        return combined(left, right, [](auto first, auto second) { return first - second; });
    }
    Load& operator+=(const Load& other) { return *this = *this + other; }
    Load& operator-=(const Load& other) { return *this = *this - other; }
    bool operator==(const Load&) const = default;
    bool is_nothing() const { return cores == 0 && *this == Load{}; }

    Load at_least(const Load& other) const {
        return combined(*this, other, [](auto first, auto second) { return std::max(first, second); });
    }

    // A room that is overdrawn in something not asked for is no lack. Without a branch: a pass asks millions of times.
    template <class Amount> static int lacks(Amount wanted, Amount there) {
        return int{wanted > 0} & int{wanted > there};
    }

    // How much of this is not covered by `room`.
    Load beyond(const Load& room) const {
        return combined(*this, room, [](auto wanted, auto there) { return lacks(wanted, there) * (wanted - there); });
    }

    bool fits(const Load& room) const {
        int lacking = 0;
        for (std::size_t slot = 0; slot < max_classes_per_node; ++slot)
            lacking |= lacks(gpus[slot], room.gpus[slot]);
        return (lacking | lacks(cores, room.cores) | lacks(memory, room.memory)) == 0;
    }

    int gpu_total() const {
        int total = 0;
        for (const int count : gpus)
            total += count;
        return total;
    }
};

} // namespace gpuresv
