#include "gpuresvd/wake_ups.h"

#include "common/base/text.h"

#include <unistd.h>

namespace gpuresv {
namespace {

// Linux queues no more, unless net.unix.max_dgram_qlen is raised, and the plugin does not wait for room.
constexpr int surely_queued = 10;

} // namespace

WakeUps::WakeUps(const std::string& path) : socket_(datagram_socket(AF_UNIX)) {
    const auto address = local_address(path);
    unlink(path.c_str());
    if (bind(socket_.get(), address.get(), address.length) < 0)
        throw_errno("listen on " + path);
}

WakeUps::News WakeUps::take() {
    News news;
    for (int count = 1; const auto datagram = receive_datagram(socket_); ++count) {
        const auto [uid, account] = cut(datagram->text, ' ');
        const auto user = parse_number<std::uint32_t>(uid);
        if (user)
            if (auto& accounts = news.owners[Uid{*user}]; uid.size() < datagram->text.size())
                accounts.emplace(account);
        news.incomplete = news.incomplete || !user || count >= surely_queued;
    }
    return news;
}

} // namespace gpuresv
