// Keeps clients that send or read slowly from using up the connections: the one that has taken longest makes way.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>

namespace gpuresv {

// Safe to use from any thread.
class SlowClients {
public:
    static constexpr std::size_t most_waited_for = 250;

    // It is the client's turn on this socket.
    void wait_for(int socket);
    // It is the daemon's turn, or the socket is about to be closed.
    void forget(int socket);

private:
    std::mutex mutex_;
    std::uint64_t turns_ = 0;
    std::map<int, std::uint64_t> turn_by_socket_;
};

} // namespace gpuresv
