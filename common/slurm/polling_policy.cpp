#include "common/slurm/polling_policy.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace gpuresv::slurm {
namespace {

using Span = PollingPolicy::Span;

constexpr Span slowest_poll = 1s;
// A poll is four calls. While no GPU job waits or runs, the plugin tells of everything that is urgent.
constexpr Span poll_without_gpu_jobs = 5s;
constexpr Span poll_after_news = 2ms;
constexpr Span poll_after_orders = 25ms;
constexpr Span poll_after_failure = 100ms;
// Without news, slurmctld is left alone for this many times as long as it was kept busy.
constexpr int rest_without_news = 20;
// A slurmctld that stalls must not put the next read off.
constexpr Span slowest_counted_read = 1s;

// When the last pass started nothing, a wake-up waits for this many times as long as its reading took. A burst of
// submissions into a full cluster is thus taken in few passes.
constexpr int reads_before_wake_up = 8;
constexpr Span longest_rest_before_wake_up = 500ms;
// While a burst goes on and starts nothing, that rest also doubles up to this.
constexpr Span longest_rest_in_a_burst = 80ms;
constexpr Span longest_rest_before_booked_job = 20ms;

// While nothing changes, a decision stands for this many times as long as it took. It is then made again, because
// estimates move with the clock.
constexpr int decision_lifetime = 500;
constexpr Span longest_decision_lifetime = 2min;

// Slurm does not mark every change, such as a held job's dependency being met. So everything is read afresh after this
// long, or on a very long queue after so many times as long as that takes to read.
constexpr Span forced_read_interval = 30s;
constexpr int reads_between_forced_reads = 500;

// The plugin and the nodes tell of a change before Slurm has made it.
constexpr Span news_lead = 1s;
// Nothing tells when a job has been cleared off its nodes. One that takes longer is found with the whole queue.
constexpr Span usual_clean_up = 30s;
// Slurm walks the whole queue to find one user's jobs, in about a thirtieth of the time that it takes to send it.
constexpr std::size_t most_watched_users = 16;
// Fewer jobs than this are read in a few milliseconds, so leaving them out gains nothing.
constexpr std::size_t fewest_left_out = 500;
// While users are watched, the other jobs go unread for this many times as long as the whole queue takes to read.
constexpr int reads_left_unread = 40;
constexpr Span least_time_left_unread = 2s;

} // namespace

std::optional<std::vector<Job>> with_jobs_of(const std::set<Uid>& users, std::vector<Job> fresh,
                                             const std::vector<Job>& known) {
    std::vector<std::reference_wrapper<const Job>> outdated;
    std::copy_if(known.begin(), known.end(), std::back_inserter(outdated),
                 [&](const Job& job) { return users.contains(job.user); });
    if (std::equal(fresh.begin(), fresh.end(), outdated.begin(), outdated.end(),
                   [](const Job& one, const Job& other) { return one == other; }))
        return std::nullopt;

    std::vector<Job> all;
    all.reserve(known.size() - outdated.size() + fresh.size());
    auto next = fresh.begin();
    for (const auto& job : known) {
        for (; next != fresh.end() && next->id < job.id; ++next)
            all.push_back(std::move(*next));
        if (!users.contains(job.user))
            all.push_back(job);
    }
    std::move(next, fresh.end(), std::back_inserter(all));
    return all;
}

std::vector<int> stray_cpus(std::vector<int> allocated_cpus, const Cluster& cluster, const std::vector<Job>& jobs) {
    for (const auto& job : jobs)
        for (const auto& share : job.allocation)
            if (const auto node = cluster.find(share.node))
                allocated_cpus.at(*node) -= share.cores * cluster.nodes[*node].cpus_per_core;
    return allocated_cpus;
}

bool misses_a_job(const std::vector<int>& stray_before, const std::vector<int>& stray) {
    return !std::equal(stray_before.begin(), stray_before.end(), stray.begin(), stray.end(),
                       [](int was, int is) { return is == 0 || is == was; });
}

void PollingPolicy::watch(Uid user, Instant until) { watched_until_[user] = std::max(watched_until_[user], until); }

void PollingPolicy::watch_everyone(Instant until) {
    everyone_watched_until_ = std::max(everyone_watched_until_.value_or(until), until);
}

void PollingPolicy::on_wake_ups(const WakeUps& wake_ups, Instant now) {
    if (wake_ups.some_lost)
        watch_everyone(now + news_lead);
    else if (wake_ups.owners.empty())
        return;
    for (const auto owner : wake_ups.owners)
        watch(owner, now + news_lead);
    if (woken_ == Woken::no)
        woken_at_ = now;
    woken_ = std::max(woken_, wake_ups.may_be_booked ? Woken::by_a_booked_job : Woken::by_a_job);
    booked_job_came_during_read_ = booked_job_came_during_read_ || wake_ups.may_be_booked;
}

void PollingPolicy::on_node_notification(Uid owner, Instant now) {
    watch(owner, now + news_lead);
    poll_interval_ = poll_after_news;
    poll_at_ = std::min(poll_at_, std::max(now + poll_after_news, resting_since_ + reading_took_));
}

void PollingPolicy::on_pass_requested() { poll_at_ = std::min(poll_at_, resting_since_ + reading_took_); }

Span PollingPolicy::rest_before_wake_up() const {
    return changed_jobs_
               ? reading_took_
               : std::max(std::min(reading_took_ * reads_before_wake_up, longest_rest_before_wake_up), burst_rest_);
}

void PollingPolicy::begin_pass(bool caller_waits, Instant now, Time wall_clock) {
    pass_began_ = now;
    failed_ = false;
    if (caller_waits || wall_clock >= whole_queue_at_)
        watch_everyone(now);
    const auto rest = rest_before_wake_up();
    const bool in_a_burst = woken_ == Woken::by_a_job && !changed_jobs_ && woken_at_ < resting_since_ + rest;
    burst_rest_ = in_a_burst ? std::min(rest * 2, longest_rest_in_a_burst) : Span{};
    woken_ = Woken::no;
}

// Returns nothing if the whole queue is due, or would take little longer.
std::optional<std::set<Uid>> PollingPolicy::users_to_read(const std::vector<Job>& known, Instant now) const {
    if (everyone_watched_until_ || watched_until_.size() > most_watched_users)
        return std::nullopt;
    std::set<Uid> users;
    for (const auto& [user, until] : watched_until_)
        users.insert(user);
    if (now >= (users.empty() ? queue_sent_at_ + queue_takes_ * rest_without_news
                              : queue_asked_at_ + std::max(queue_takes_ * reads_left_unread, least_time_left_unread)))
        return std::nullopt;
    std::size_t left_out = 0;
    for (const auto& job : known)
        left_out += users.contains(job.user) ? 0 : 1;
    if (left_out < std::max(fewest_left_out, known.size() / 2))
        return std::nullopt;
    return users;
}

PollingPolicy::Read PollingPolicy::begin_read(const Observation* known, Instant now) {
    for (const auto user : starting_)
        watch(user, now);
    Read read;
    read.force_all =
        !known || now - all_forced_at_ > std::max(forced_read_interval, queue_takes_ * reads_between_forced_reads);
    if (read.force_all)
        all_forced_at_ = now;
    else
        read.users = users_to_read(known->jobs, now);
    // Slurm does not count it as a change when it notes why it has not started a released job.
    read.force_jobs = !read.users && !starting_.empty();

    std::erase_if(watched_until_, [&](const auto& watched) { return watched.second <= now; });
    if (everyone_watched_until_ <= now)
        everyone_watched_until_.reset();
    booked_job_came_during_read_ = false;
    return read;
}

void PollingPolicy::on_whole_queue(Instant asked_at, std::optional<Span> took) {
    queue_asked_at_ = asked_at;
    if (!took)
        return;
    queue_sent_at_ = asked_at;
    queue_takes_ = std::min({*took, std::exchange(queue_last_took_, *took), slowest_counted_read});
}

bool PollingPolicy::has_missed_a_job(const std::vector<int>& stray_cpus) const {
    return misses_a_job(stray_cpus_, stray_cpus);
}

void PollingPolicy::on_stray_cpus(std::vector<int> stray_cpus, Instant now) {
    // A job may have started while the queue was being read.
    if (has_missed_a_job(stray_cpus))
        watch_everyone(now);
    stray_cpus_ = std::move(stray_cpus);
}

void PollingPolicy::on_changed_jobs(const std::vector<Job>& jobs, const Observation* earlier, Instant now) {
    starting_.clear();
    has_gpu_jobs_ = false;
    for (const auto& job : jobs) {
        has_gpu_jobs_ = has_gpu_jobs_ || (job.state && (job.phase != Job::Phase::finished || job.completing));
        if (job.phase == Job::Phase::pending && job.grant())
            starting_.insert(job.user);
        if (job.completing && earlier)
            if (const auto* before = earlier->job(job.id); !before || !before->completing)
                watch(job.user, now + usual_clean_up);
    }
}

bool PollingPolicy::was_read_slow(Instant now) const { return now - pass_began_ > longest_rest_before_booked_job; }

// A booked job should not wait for a decision that is made without it, if a short read can fetch it.
bool PollingPolicy::should_read_again(const Observation& seen, Instant now) const {
    return booked_job_came_during_read_ && users_to_read(seen.jobs, now);
}

void PollingPolicy::end_reading(Instant now) { reading_took_ = std::min(now - pass_began_, slowest_counted_read); }

void PollingPolicy::on_decision(Time wake_at, Time whole_queue_at) {
    timer_ = wake_at;
    whole_queue_at_ = whole_queue_at;
    decision_expires_ = {};
}

void PollingPolicy::on_applied(const Outcome& outcome, Span deciding_took) {
    timer_ = std::min(timer_, outcome.retry_at);
    changed_jobs_ = outcome.changed_jobs;
    if (outcome.changed_jobs || outcome.release_refused)
        poll_interval_ = outcome.gated_a_job ? Span{} : poll_after_orders;
    else if (!outcome.had_orders)
        decision_expires_ = pass_began_ + std::min(deciding_took * decision_lifetime, longest_decision_lifetime);
}

void PollingPolicy::on_passive_pass(Time wake_at, Instant now) {
    on_decision(wake_at, whole_queue_at_);
    // The plugin sends no wake-ups unless gpuresv enforces.
    watch_everyone(now);
}

void PollingPolicy::on_failure() {
    failed_ = true;
    on_decision(never, whole_queue_at_);
    poll_interval_ = std::max(poll_interval_, poll_after_failure);
}

void PollingPolicy::begin_rest(Instant now, std::chrono::system_clock::time_point wall_clock) {
    // `never` would overflow when counted in nanoseconds.
    const Span until_timer = std::min(timer_, std::chrono::floor<Duration>(wall_clock) + 1h) - wall_clock;
    const int reads = poll_interval_ < slowest_poll ? 1 : rest_without_news;
    resting_since_ = now;
    const bool is_idle = poll_interval_ == slowest_poll && !has_gpu_jobs_ && !failed_ && watched_until_.empty() &&
                         !everyone_watched_until_;
    poll_at_ =
        now + std::min(until_timer, std::max(is_idle ? poll_without_gpu_jobs : poll_interval_, reading_took_ * reads));
    poll_interval_ = std::clamp(poll_interval_ * 2, poll_after_news, slowest_poll);
}

PollingPolicy::Instant PollingPolicy::next_pass_at() const {
    if (woken_ == Woken::no)
        return poll_at_;
    const auto rest =
        woken_ == Woken::by_a_job ? rest_before_wake_up() : std::min(reading_took_, longest_rest_before_booked_job);
    return std::min(poll_at_, resting_since_ + rest);
}

Span PollingPolicy::sleep_time(Instant now) const {
    const auto left = std::max(next_pass_at() - now, Span{});
    return sleeps_on_wake_ups() ? left : std::min(left, longest_rest_before_booked_job);
}

} // namespace gpuresv::slurm
