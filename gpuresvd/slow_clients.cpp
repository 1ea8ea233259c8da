#include "gpuresvd/slow_clients.h"

#include <algorithm>
#include <sys/socket.h>

namespace gpuresv {

void SlowClients::wait_for(int socket) {
    const std::lock_guard lock(mutex_);
    turn_by_socket_[socket] = ++turns_;
    if (turn_by_socket_.size() <= most_waited_for)
        return;
    const auto slowest =
        std::min_element(turn_by_socket_.begin(), turn_by_socket_.end(),
                         [](const auto& left, const auto& right) { return left.second < right.second; });
    shutdown(slowest->first, SHUT_RDWR);
    turn_by_socket_.erase(slowest);
}

void SlowClients::forget(int socket) {
    const std::lock_guard lock(mutex_);
    turn_by_socket_.erase(socket);
}

} // namespace gpuresv
