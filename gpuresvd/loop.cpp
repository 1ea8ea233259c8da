#include "gpuresvd/loop.h"

#include <array>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

namespace gpuresv {
namespace {

using Span = std::chrono::steady_clock::duration;

constexpr Span slowest_poll = 1s;
constexpr Span poll_after_news = 2ms;
constexpr Span poll_after_orders = 25ms;
// On a large cluster, polling takes no more than this part of slurmctld's time, and passes that are asked for no more
// than half.
constexpr int polling_share = 20;

Descriptor bind_wake_socket(const std::string& path) {
    auto socket = datagram_socket(AF_UNIX);
    const auto address = local_address(path);
    unlink(path.c_str());
    if (bind(socket.get(), address.get(), address.length) < 0)
        throw_errno("listen on " + path);
    return socket;
}

} // namespace

Loop::Loop(Service& service, Alarm& alarm, const StateFolder& folder, const Descriptor& lock)
    : service_(service), alarm_(alarm), lock_(lock), wake_socket_(bind_wake_socket(folder.wake_socket())),
      bell_(service.config()->port) {}

bool Loop::is_wanted() const {
    std::array<pollfd, 2> sources{{{wake_socket_.get(), POLLIN}, {alarm_.descriptor(), POLLIN}}};
    return poll(sources.data(), sources.size(), 0) > 0 || current_time() >= wake_at_;
}

void Loop::pass() {
    if (const auto config = service_.config(); std::exchange(config_, config) != config)
        observer_.forget();
    const auto begun = Clock::now();
    const auto seen = observer_.observe(*config_);
    observing_took_ = std::min(Clock::now() - begun, slowest_poll);
    service_.people.refresh();
    bell_.keep_only(*seen);

    const auto decisions = service_.pass(seen, std::exchange(refused_releases_, {}));
    futimens(lock_.get(), nullptr);
    wake_at_ = decisions.wake_at;
    auto applied = applier_.apply(decisions, *seen, [&] { return is_wanted(); });
    refused_releases_ = std::move(applied.refused_releases);
    for (const auto& [subject, problem] : applied.problems)
        service_.report(subject, problem);
    if (applied.follow_up || !refused_releases_.empty())
        poll_interval_ = applied.needs_reading ? Span{} : poll_after_orders;
}

void Loop::wait() {
    const auto ended = Clock::now();
    auto due = ended + std::max(poll_interval_, observing_took_ * (poll_interval_ < slowest_poll ? 1 : polling_share));
    poll_interval_ = std::clamp<Span>(poll_interval_ * 2, poll_after_news, slowest_poll);
    if (wake_at_ < never)
        due = std::min(
            due,
            ended + std::min<Span>(std::min(wake_at_, current_time() + 1h) - std::chrono::system_clock::now(), 1h));
    for (bool woken = false; !woken && Clock::now() < due;) {
        std::array<pollfd, 3> sources{
            {{wake_socket_.get(), POLLIN}, {alarm_.descriptor(), POLLIN}, {bell_.descriptor(), POLLIN}}};
        poll(sources.data(), sources.size(),
             static_cast<int>(
                 std::chrono::ceil<std::chrono::milliseconds>(std::max(due - Clock::now(), Span{})).count()));
        woken = sources[0].revents != 0 || sources[1].revents != 0;
        // A node speaks just before slurmctld learns the same.
        if (sources[2].revents != 0 && bell_.listen()) {
            poll_interval_ = poll_after_news;
            due = std::min(due, Clock::now() + poll_after_news);
        }
    }
    std::this_thread::sleep_until(ended + observing_took_);
    if (bell_.listen())
        poll_interval_ = poll_after_news;
    while (receive_datagram(wake_socket_)) {
    }
}

void Loop::run() {
    for (;;) {
        alarm_.pass_begins();
        try {
            pass();
            service_.report("slurm", "");
        } catch (const std::exception& error) {
            // Nothing is decided on an observation that failed.
            service_.report("slurm", error.what());
            wake_at_ = never;
            poll_interval_ = std::max<Span>(poll_interval_, 100ms);
        }
        alarm_.pass_ends();
        wait();
    }
}

} // namespace gpuresv
