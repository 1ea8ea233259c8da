// Sockets that never block.
#pragma once

#include "common/base/files.h"

#include <sys/socket.h>

namespace gpuresv {

struct Address {
    sockaddr_storage storage{};
    socklen_t length = sizeof storage;

    const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage); }
    // The same for the same address, to use as a key.
    std::string bytes() const { return {reinterpret_cast<const char*>(&storage), length}; }
};

Address local_address(const std::string& path);
// Nothing if the name is not known.
std::optional<Address> host_address(const std::string& host, int port);

Descriptor datagram_socket(int family);
// Replaces a socket that is left at the path.
Descriptor local_datagram_listener(const std::string& path);
// Bound to the port on every address of the host, in IPv6 as well where the host has it.
Descriptor listening_socket(int type, int port);

// Leaves errno set if it returns false.
bool send_datagram(const Descriptor& socket, std::string_view text, const Address& to);
// Of those that were sent from a local socket.
bool has_unread_datagrams(const Descriptor& socket);

struct Datagram {
    std::string text;
    Address from;
};
// Nothing if none is waiting.
std::optional<Datagram> receive_datagram(const Descriptor& socket, std::size_t longest = 64);

} // namespace gpuresv
