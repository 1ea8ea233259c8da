#include "gpuresvd/service/loop_trigger.h"

#include "common/base/time.h"

#include <sys/eventfd.h>
#include <utility>

namespace gpuresv {

LoopTrigger::LoopTrigger() : event_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    if (!event_)
        throw_errno("create an eventfd");
}

void LoopTrigger::request_pass() { eventfd_write(event_.get(), 1); }

void LoopTrigger::request_pass_and_wait(std::optional<Uid> owner) {
    std::unique_lock lock(mutex_);
    const auto wanted = begun_ + 1;
    if (owner)
        awaited_.owners.insert(*owner);
    else
        awaited_.whole_queue = true;
    request_pass();
    changed_.wait_for(lock, 2s, [&] { return ended_ >= wanted; });
}

std::uint64_t LoopTrigger::await_pass(std::uint64_t known) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, std::chrono::seconds(1), [&] { return ended_ > known; });
    return ended_;
}

bool LoopTrigger::take_requests() {
    eventfd_t requests = 0;
    return eventfd_read(event_.get(), &requests) == 0;
}

LoopTrigger::Awaited LoopTrigger::pass_begins() {
    const std::lock_guard lock(mutex_);
    ++begun_;
    take_requests();
    return std::exchange(awaited_, {});
}

void LoopTrigger::pass_ends() {
    const std::lock_guard lock(mutex_);
    ended_ = begun_;
    changed_.notify_all();
}

} // namespace gpuresv
