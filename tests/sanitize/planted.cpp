// Linked into every sanitized program and plugin. With PLANTED_FAULT=PROCESS:FAULT it commits that fault when it is
// loaded in that process, to show that a report from there fails the run.
#include "program.h"

#include <climits>
#include <cstdlib>
#include <thread>
#include <vector>

namespace {

volatile int number = INT_MAX;

bool is_planted(const char* fault) {
    const char* wanted = std::getenv("PLANTED_FAULT");
    return wanted && wanted == program() + ':' + fault;
}

[[gnu::constructor]] void commit_planted_fault() {
    if (is_planted("heap-buffer-overflow"))
        number = *std::vector<int>(1).end();
    if (is_planted("integer overflow"))
        number = number + 1;
    if (is_planted("race")) {
        const std::jthread other([] { number = 1; });
        // TSan can miss two writes that come at the very same moment.
        std::this_thread::sleep_for(std::chrono::milliseconds(200));
        number = 2;
    }
}

} // namespace
