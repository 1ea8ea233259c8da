// Observes a part of a long queue, waits for a line of input, and observes again with no news of anyone but root.
// Each time it prints the numbers of the running jobs that did not pass the gate.
#include "common/slurm/observer.h"

#include <iostream>

int main() try {
    using namespace gpuresv;
    slurm::initialise();
    slurm::PollingPolicy polling;
    slurm::Observer observer;
    const auto observe = [&] {
        polling.on_order(Uid{0}, std::chrono::steady_clock::now());
        return observer.observe({}, polling);
    };
    const auto print = [](const Observation& seen) {
        std::cout << "ungated:";
        for (const auto& job : seen.jobs)
            if (job.phase == Job::Phase::running && !job.state)
                std::cout << ' ' << job.record;
        std::cout << '\n' << std::flush;
    };
    auto seen = observe();
    while (!observer.saw_part())
        seen = observe();
    print(*seen);
    std::cin.get();
    print(*observe());
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return EXIT_FAILURE;
}
