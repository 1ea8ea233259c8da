#include "gpuresvd/alarm.h"

#include "common/base/time.h"

#include <sys/eventfd.h>
#include <utility>

namespace gpuresv {

Alarm::Alarm() : event_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    if (!event_)
        throw_errno("create an eventfd");
}

void Alarm::ring() { eventfd_write(event_.get(), 1); }

void Alarm::ring_and_wait() {
    std::unique_lock lock(mutex_);
    const auto wanted = begun_ + 1;
    awaited_ = true;
    ring();
    changed_.wait_for(lock, 2s, [&] { return ended_ >= wanted; });
}

std::uint64_t Alarm::await_pass(std::uint64_t known) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, std::chrono::seconds(1), [&] { return ended_ > known; });
    return ended_;
}

bool Alarm::take_rings() {
    eventfd_t rings = 0;
    return eventfd_read(event_.get(), &rings) == 0;
}

bool Alarm::pass_begins() {
    const std::lock_guard lock(mutex_);
    ++begun_;
    take_rings();
    return std::exchange(awaited_, false);
}

void Alarm::pass_ends() {
    const std::lock_guard lock(mutex_);
    ended_ = begun_;
    changed_.notify_all();
}

} // namespace gpuresv
