// Plays random scenarios against the promises, and shrinks those that break one. See docs/simulation.md.
#include "tests/sim/planted_bugs.h"
#include "tests/sim/scenario.h"

#include <fmt/core.h>
#include <numeric>

namespace gpuresv::sim {
namespace {

constexpr int steps_per_scenario = 100;
constexpr int quick_steps = 10'000;
constexpr std::uint64_t most_seeds_per_bug = 50;
// Scenarios with a rare turn that the first seeds do not take.
constexpr std::array rare_seeds{
    106,  130,       146,       162,       186,       202,       274,       330,       347,       427,      474,
    650,  1093,      1186,      1354,      1560,      2108,      2134,      2231,      2271,      2462,     2508,
    3282, 3361,      3775,      3930,      4317,      4417,      4577,      4784,      5205,      5286,     5302,
    5372, 5674,      6241,      6730,      6822,      6846,      6959,      7614,      8200,      8762,     9030,
    9132, 1'001'194, 1'001'632, 2'000'072, 2'000'138, 2'000'338, 2'000'660, 2'001'439, 2'001'475, 2'002'444};
// Long enough for any queue to drain on a weekly budget.
constexpr Duration aftermath = 24h * 200;
// A scenario takes about 500.
constexpr int most_passes_per_scenario = 10'000;

struct Outcome {
    // Empty if all went well.
    std::string failure;
    // Nothing for an exception in the core.
    std::optional<Promise> promise;
    std::int64_t passes = 0;
    std::int64_t stale_passes = 0;
};

void play_steps(const Scenario& scenario, Daemon& daemon) {
    auto& slurm = daemon.slurm;
    for (const auto& step : scenario.steps) {
        run_events_until(step.at, slurm, daemon);
        slurm.advance_to(step.at);
        if (daemon.verbose)
            fmt::print("{} {}\n", utc_text(step.at), step.text);
        step.act(daemon);
        daemon.settle();
    }
}

// With all nodes back, whatever can run must run. Jobs are not requeued, so that none is stopped time and again.
void come_to_rest(Daemon& daemon) {
    auto& slurm = daemon.slurm;
    slurm.seen.cluster = slurm.site.cluster;
    for (auto& [id, task] : slurm.tasks)
        task.script.requeue = false;
    daemon.promises.nodes_freed(names_of_nodes(slurm.site.cluster));
    daemon.settle();
    for (const Time end = slurm.now + aftermath; daemon.wake_at() < end || slurm.next_event() < end;) {
        run_events_until(std::min(daemon.wake_at(), slurm.next_event()), slurm, daemon);
        if (daemon.passes > most_passes_per_scenario)
            throw std::runtime_error(utc_text(slurm.now) + ": the daemon keeps waking");
    }
    daemon.check_at_rest();
}

Outcome play(const Scenario& scenario, const PlantedBug* planted = nullptr, bool verbose = false) {
    Slurm slurm(scenario.site);
    Daemon daemon(slurm);
    daemon.verbose = verbose;
    if (planted) {
        daemon.bug = planted->bug;
        daemon.app_bug = planted->app_bug;
        daemon.promises.only = planted->breaks;
        if (planted->misreading)
            planted->misreading(slurm.seen.cluster);
    }
    try {
        play_steps(scenario, daemon);
        come_to_rest(daemon);
    } catch (const Broken& broken) {
        return {broken.what(), broken.promise, daemon.passes};
    } catch (const std::exception& error) {
        return {error.what(), {}, daemon.passes};
    }
    return {.passes = daemon.passes, .stale_passes = daemon.stale_passes};
}

// Leaves out ever smaller runs of steps, as long as the same promise breaks.
Scenario shrunk(Scenario scenario, std::optional<Promise> promise) {
    for (const std::ptrdiff_t length : {32, 16, 8, 4, 2, 1, 1}) {
        for (auto end = std::ssize(scenario.steps); end > 0; end -= length) {
            auto shorter = scenario;
            shorter.steps.erase(shorter.steps.begin() + std::max<std::ptrdiff_t>(0, end - length),
                                shorter.steps.begin() + end);
            if (const auto outcome = play(shorter); !outcome.failure.empty() && outcome.promise == promise)
                scenario = std::move(shorter);
        }
    }
    return scenario;
}

bool replay(std::uint64_t seed) {
    auto scenario = random_scenario(seed, steps_per_scenario);
    if (const auto outcome = play(scenario); !outcome.failure.empty())
        scenario = shrunk(std::move(scenario), outcome.promise);
    fmt::print("Seed {}, {} steps: {}\n", seed, scenario.steps.size(), scenario.site_text);
    const auto outcome = play(scenario, nullptr, true);
    fmt::print("{}\n", outcome.failure.empty() ? "No promise was broken." : outcome.failure);
    return outcome.failure.empty();
}

std::vector<std::uint64_t> seeds_for(std::uint64_t steps, std::uint64_t first) {
    std::vector<std::uint64_t> seeds(divide_up<std::uint64_t>(steps, steps_per_scenario));
    std::iota(seeds.begin(), seeds.end(), first);
    return seeds;
}

bool explore(const std::vector<std::uint64_t>& seeds) {
    const auto scenarios = seeds.size();
    std::int64_t passes = 0;
    std::int64_t stale_passes = 0;
    int failures = 0;
    for (const auto seed : seeds) {
        const auto outcome = play(random_scenario(seed, steps_per_scenario));
        passes += outcome.passes;
        stale_passes += outcome.stale_passes;
        if (outcome.failure.empty())
            continue;
        ++failures;
        fmt::print("--replay {}: {}\n", seed, outcome.failure);
        std::fflush(stdout);
    }
    fmt::print("{} steps, {} passes ({} on stale jobs): {} of {} scenarios failed. Digest {}.\n",
               scenarios * steps_per_scenario, passes, stale_passes, failures, scenarios, digest());
    return failures == 0;
}

bool is_caught(const PlantedBug& planted) {
    const std::uint64_t first = (planted.misreading ? first_seed_with_policy
                                 : planted.app_bug  ? first_seed_with_app
                                                    : 1) +
                                planted.skipped_seeds;
    for (auto seed = first; seed < first + most_seeds_per_bug; ++seed) {
        const auto scenario = random_scenario(seed, steps_per_scenario);
        if (const auto outcome = play(scenario, &planted);
            outcome.promise == planted.breaks && play(scenario).failure.empty()) {
            fmt::print("Caught: {} (seed {}, {})\n", planted.name, seed, outcome.failure);
            return true;
        }
    }
    fmt::print("NOT CAUGHT: {}\n", planted.name);
    return false;
}

bool quick_check() {
    auto seeds = seeds_for(quick_steps, 1);
    seeds.insert(seeds.end(), rare_seeds.begin(), rare_seeds.end());
    for (const auto first : {first_seed_with_app, first_seed_with_policy})
        for (const auto seed : seeds_for(quick_steps / 2, first))
            seeds.push_back(seed);
    bool good = explore(seeds);
    for (const auto& planted : planted_bugs())
        good = is_caught(planted) && good;
    return good;
}

int run(const Names& arguments) {
    const auto number = [&](std::size_t index) { return parse_number<std::uint64_t>(arguments[index]); };
    const auto has = [&](std::size_t index, std::string_view option) {
        return index + 1 < arguments.size() && arguments[index] == option && number(index + 1);
    };
    if (arguments.empty())
        return quick_check() ? 0 : 1;
    if (arguments.size() == 2 && has(0, "--replay"))
        return replay(number(1).value_or(0)) ? 0 : 1;
    if (has(0, "--steps") && (arguments.size() == 2 || (arguments.size() == 4 && has(2, "--seed"))))
        return explore(seeds_for(number(1).value_or(0), arguments.size() == 4 ? number(3).value_or(0) : 1)) ? 0 : 1;
    fmt::print(stderr, "usage: simulate [--steps COUNT [--seed FIRST] | --replay SEED]\n");
    return 2;
}

} // namespace
} // namespace gpuresv::sim

int main(int argc, char** argv) { return gpuresv::sim::run({argv + 1, argv + argc}); }
