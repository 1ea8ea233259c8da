// Lets other threads ask the loop for a pass, and wait for it.
#pragma once

#include "common/base/files.h"
#include "common/base/ids.h"

#include <condition_variable>
#include <mutex>
#include <optional>
#include <set>

namespace gpuresv {

class LoopTrigger {
public:
    // What the callers who wait for a pass need it to read.
    struct Awaited {
        bool whole_queue = false;
        std::set<Uid> owners;
    };

    LoopTrigger();

    void request_pass();
    // Returns when a pass that began after the call has ended, or after a short time if slurmctld is slow.
    // The pass reads the jobs of `owner`, or else the whole queue.
    void request_pass_and_wait(std::optional<Uid> owner = std::nullopt);
    // Returns the number of passes that have ended, once that exceeds `known` or a second has gone by.
    std::uint64_t await_pass(std::uint64_t known);

    // The rest is for the loop. The descriptor is readable while a pass has been requested.
    int descriptor() const { return event_.get(); }
    bool take_requests();
    // Takes the open requests.
    Awaited pass_begins();
    void pass_ends();

private:
    Descriptor event_;
    std::mutex mutex_;
    std::condition_variable changed_;
    Awaited awaited_;
    std::uint64_t begun_ = 0;
    std::uint64_t ended_ = 0;
};

} // namespace gpuresv
