#include "spank_gpuresv/job_output.h"

#include "common/base/time.h"
#include "spank_gpuresv/contexts.h"

#include <condition_variable>
#include <cstdio>
#include <deque>
#include <mutex>
#include <thread>
#include <unistd.h>

namespace gpuresv {
namespace {

// Long enough that a line comes before what the job prints in answer to the signal that follows it.
constexpr auto longest_wait = 200ms;
constexpr std::size_t most_lines = 100;

} // namespace

struct JobOutput::Queue {
    std::mutex mutex;
    std::condition_variable drained;
    // Each with whether it is an error. The first stays until it is written, so a thread is at work while there is any.
    std::deque<std::pair<bool, std::string>> lines;

    void drain() {
        std::unique_lock lock(mutex);
        for (; !lines.empty(); lines.pop_front()) {
            const auto [is_error, text] = lines.front();
            lock.unlock();
            if (is_error)
                slurm_error("gpuresv: %s", text.c_str());
            else
                dprintf(STDERR_FILENO, "gpuresv: %s\n", text.c_str());
            lock.lock();
        }
        drained.notify_all();
    }
};

void JobOutput::print(const std::string& line) { post(false, line); }
void JobOutput::log_error(const std::string& text) { post(true, text); }

void JobOutput::post(bool is_error, std::string text) try {
    if (!queue_)
        queue_ = std::make_shared<Queue>();
    std::unique_lock lock(queue_->mutex);
    const bool is_idle = queue_->lines.empty();
    if (is_idle)
        std::thread([queue = queue_] { queue->drain(); }).detach();
    if (queue_->lines.size() < most_lines)
        queue_->lines.emplace_back(is_error, std::move(text));
    if (is_idle)
        queue_->drained.wait_for(lock, longest_wait, [&] { return queue_->lines.empty(); });
} catch (const std::system_error&) {
    // The job has used up the node's threads. The line is lost, but the stop goes on.
}

} // namespace gpuresv
