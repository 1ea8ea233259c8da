// A random site, and random things that happen to it.
#pragma once

#include "tests/sim/daemon.h"

namespace gpuresv::sim {

// It names jobs and bookings by labels of its own, so that it keeps its meaning when other steps are left out.
struct Step {
    Time at;
    std::string text;
    std::function<void(Daemon&)> act;
};

struct Scenario {
    Site site;
    std::string site_text;
    std::vector<Step> steps;
};

// From this seed on, a reservation app is the ledger.
inline constexpr std::uint64_t first_seed_with_app = 1'000'000;

// From this one on, the built-in ledger is back, and Slurm has priorities, weights, limits and a closed partition.
inline constexpr std::uint64_t first_seed_with_policy = 2'000'000;

Scenario random_scenario(std::uint64_t seed, int steps);

} // namespace gpuresv::sim
