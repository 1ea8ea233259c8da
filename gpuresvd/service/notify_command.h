// Runs notify_command for warnings and stops, one at a time and beside the loop, so that a slow one delays no job.
#pragma once

#include "common/base/text.h"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

namespace gpuresv {

class NotifyCommand {
public:
    NotifyCommand();

    void post(const Names& command, std::string input);

private:
    void work(const std::stop_token& stop);

    std::mutex mutex_;
    std::condition_variable_any posted_;
    std::deque<std::pair<Names, std::string>> queue_;
    std::jthread thread_;
};

} // namespace gpuresv
