#include "common/base/sockets.h"

#include <cstring>
#include <linux/sockios.h>
#include <memory>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/un.h>
#include <unistd.h>

namespace gpuresv {
namespace {

std::optional<Address> look_up(const char* host, int port, const addrinfo& hints) {
    addrinfo* raw = nullptr;
    if (getaddrinfo(host, std::to_string(port).c_str(), &hints, &raw) != 0)
        return std::nullopt;
    const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> found(raw, freeaddrinfo);
    Address address{.length = found->ai_addrlen};
    std::memcpy(&address.storage, found->ai_addr, found->ai_addrlen);
    return address;
}

} // namespace

Address local_address(const std::string& path) {
    sockaddr_un local{.sun_family = AF_UNIX};
    errno = ENAMETOOLONG;
    if (path.size() >= sizeof local.sun_path)
        throw_errno("use " + path + " as a socket");
    path.copy(local.sun_path, path.size());
    Address address{.length = sizeof local};
    std::memcpy(&address.storage, &local, sizeof local);
    return address;
}

std::optional<Address> host_address(const std::string& host, int port) {
    return look_up(host.c_str(), port, {.ai_socktype = SOCK_DGRAM});
}

Descriptor datagram_socket(int family) {
    Descriptor made(socket(family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (!made)
        throw_errno("create a socket");
    return made;
}

Descriptor local_datagram_listener(const std::string& path) {
    auto socket = datagram_socket(AF_UNIX);
    const auto address = local_address(path);
    unlink(path.c_str());
    if (bind(socket.get(), address.get(), address.length) < 0)
        throw_errno("listen on " + path);
    return socket;
}

Descriptor listening_socket(int type, int port) {
    for (const int family : {AF_INET6, AF_INET}) {
        Descriptor made(socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
        const auto any = look_up(nullptr, port, {.ai_flags = AI_PASSIVE, .ai_family = family, .ai_socktype = type});
        if (!made || !any)
            continue;
        const int only_ipv6 = 0;
        const int reuse = type == SOCK_STREAM ? 1 : 0;
        setsockopt(made.get(), IPPROTO_IPV6, IPV6_V6ONLY, &only_ipv6, sizeof only_ipv6);
        setsockopt(made.get(), SOL_SOCKET, SO_REUSEADDR, &reuse, sizeof reuse);
        if (bind(made.get(), any->get(), any->length) == 0 &&
            (type != SOCK_STREAM || listen(made.get(), SOMAXCONN) == 0))
            return made;
        break;
    }
    throw_errno("listen on port " + std::to_string(port));
}

bool send_datagram(const Descriptor& socket, std::string_view text, const Address& to) {
    return sendto(socket.get(), text.data(), text.size(), MSG_NOSIGNAL, to.get(), to.length) >= 0;
}

bool has_unread_datagrams(const Descriptor& socket) {
    int bytes = 0;
    return ioctl(socket.get(), SIOCOUTQ, &bytes) == 0 && bytes > 0;
}

std::optional<Datagram> receive_datagram(const Descriptor& socket, std::size_t longest) {
    std::string buffer(longest, 0);
    Address from;
    const auto size = recvfrom(socket.get(), buffer.data(), buffer.size(), 0,
                               reinterpret_cast<sockaddr*>(&from.storage), &from.length);
    if (size < 0)
        return std::nullopt;
    buffer.resize(static_cast<std::size_t>(size));
    return Datagram{std::move(buffer), from};
}

} // namespace gpuresv
