#include "gpuresvd/loop/node_notifier.h"

#include "common/gate/node_link.h"

namespace gpuresv {
namespace {

// Anyone can send datagrams, so what they can make the daemon do or keep is bounded.
constexpr int most_per_turn = 1000;
constexpr std::size_t most_listeners = 4096;
constexpr Duration listener_lifetime = 30s;
constexpr Duration longest_launch = 45s;

} // namespace

NodeNotifier::NodeNotifier(int port) : socket_(listening_socket(SOCK_DGRAM, port)) {}

std::set<Uid> NodeNotifier::listen() {
    std::set<Uid> owners;
    for (int count = 0; count < most_per_turn; ++count) {
        const auto datagram = receive_datagram(socket_);
        if (!datagram)
            break;
        const auto heard = NodeNotification::parse(datagram->text);
        const auto job = heard ? jobs_.find(heard->record) : jobs_.end();
        if (!heard || job == jobs_.end())
            continue;
        auto& watched = job->second;
        if (heard->kind == NodeNotification::Kind::ended || std::exchange(watched.starting, false))
            owners.insert(watched.user);
        if (heard->kind != NodeNotification::Kind::watching)
            continue;
        if (watched.listeners.size() < most_listeners)
            watched.listeners[datagram->from.bytes()] = {datagram->from, current_time()};
        send_datagram(socket_, NodeNotification{NodeNotification::Kind::current, heard->record, watched.serial}.text(),
                      datagram->from);
    }
    return owners;
}

void NodeNotifier::announce_grant(std::uint32_t record, Uid user, int serial) {
    auto& watched = jobs_[record];
    watched.user = user;
    tell_listeners(record, watched, serial);
}

void NodeNotifier::tell_listeners(std::uint32_t record, Watched& watched, int serial) {
    if (std::exchange(watched.serial, serial) == serial)
        return;
    for (const auto& [key, listener] : watched.listeners)
        send_datagram(socket_, NodeNotification{NodeNotification::Kind::current, record, serial}.text(),
                      listener.first);
}

void NodeNotifier::follow_jobs(const Observation& seen) {
    auto earlier = std::exchange(jobs_, {});
    const Time now = current_time();
    std::set<std::string> unheard;
    for (const auto& job : seen.jobs) {
        const auto* grant = job.grant();
        if (const auto dismissed = job.state ? earlier.end() : earlier.find(job.record); dismissed != earlier.end())
            tell_listeners(job.record, dismissed->second, dismissed->second.serial + 1);
        if (!grant || job.phase == Job::Phase::finished)
            continue;
        auto& watched = jobs_[job.record] = std::move(earlier[job.record]);
        watched.starting = job.phase == Job::Phase::pending;
        std::erase_if(watched.listeners,
                      [&](const auto& listener) { return now - listener.second.second > listener_lifetime; });
        announce_grant(job.record, job.user, grant->serial);
        watched.running_since = watched.starting || job.booting ? never : std::min(watched.running_since, now);
        if (watched.listeners.empty() && now > after(watched.running_since, longest_launch) && !job.interactive &&
            job.state->has_pin(Pin::nodelist) && job.allocation.size() == 1)
            unheard.insert(job.allocation.front().node);
    }
    unheard_nodes_.assign(unheard.begin(), unheard.end());
}

} // namespace gpuresv
