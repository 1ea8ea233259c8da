#include "common/slurm/watchlist.h"

#include "common/slurm/pace.h"

namespace gpuresv::slurm {
namespace {

// Slurm walks the whole queue to find one user's jobs, in about a thirtieth of the time that it takes to send it.
constexpr std::size_t most_users = 16;
// Fewer jobs are read in a few milliseconds.
constexpr std::size_t fewest_left_out = 500;
// How long the rest of the queue goes unread at most, in multiples of what reading it takes.
constexpr int longest_rest = 40;
constexpr Watchlist::Clock::duration least_longest_rest = 2s;

} // namespace

void Watchlist::add(Uid user, Clock::time_point until) { until_[user] = std::max(until_[user], until); }

std::optional<std::set<Uid>> Watchlist::instead_of_all(const std::vector<Job>& known, Clock::time_point now) const {
    if (everyone_until_ || until_.size() > most_users)
        return std::nullopt;
    std::set<Uid> users;
    for (const auto& entry : until_)
        users.insert(entry.first);
    if (now >= (users.empty() ? sent_at_ + took_ * Pace::rest_without_news
                              : confirmed_at_ + std::max(took_ * longest_rest, least_longest_rest)))
        return std::nullopt;
    std::size_t left_out = 0;
    for (const auto& job : known)
        left_out += users.contains(job.user) ? 0 : 1;
    if (left_out < std::max(fewest_left_out, known.size() / 2))
        return std::nullopt;
    return users;
}

void Watchlist::forget_until(Clock::time_point read_at) {
    std::erase_if(until_, [&](const auto& entry) { return entry.second <= read_at; });
    if (everyone_until_ <= read_at)
        everyone_until_.reset();
}

void Watchlist::note_whole_queue(Clock::time_point asked_at, std::optional<Clock::duration> took) {
    confirmed_at_ = asked_at;
    if (!took)
        return;
    sent_at_ = asked_at;
    took_ = std::min({*took, std::exchange(last_took_, *took), Pace::slowest_counted_read});
}

} // namespace gpuresv::slurm
