// Writes to slurmstepd's standard error, which is the job's. The job decides whether that ever takes another byte: it
// may be a full pipe. So a thread of its own does the writing, and nobody waits long for it.
#pragma once

#include <memory>
#include <string>

namespace gpuresv {

class JobOutput {
public:
    void print(const std::string& line);
    // Also to the node's log.
    void log_error(const std::string& text);

private:
    struct Queue;
    void post(bool is_error, std::string text);

    // Shared with the thread, which may never return.
    std::shared_ptr<Queue> queue_;
};

} // namespace gpuresv
