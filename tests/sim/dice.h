// Seeded choices that come out the same with every standard library.
#pragma once

#include "common/base/time.h"

#include <cstdint>
#include <initializer_list>

namespace gpuresv::sim {

class Dice {
public:
    explicit Dice(std::uint64_t seed) : state_(seed) {}

    // Both ends included.
    int between(int least, int most) {
        return least + static_cast<int>(next() % static_cast<std::uint64_t>(most - least + 1));
    }
    Duration between(Duration least, Duration most) {
        return Duration{between(static_cast<int>(least.count()), static_cast<int>(most.count()))};
    }
    bool percent(int chance) { return between(0, 99) < chance; }
    template <class Value> Value one_of(std::initializer_list<Value> values) {
        return values.begin()[next() % values.size()];
    }
    template <class List> const auto& pick(const List& list) { return list[next() % list.size()]; }

private:
    // SplitMix64.
    std::uint64_t next() {
        auto bits = state_ += 0x9e3779b97f4a7c15;
        bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
        bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
        return bits ^ (bits >> 31);
    }

    std::uint64_t state_;
};

} // namespace gpuresv::sim
