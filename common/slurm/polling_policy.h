// Decides when the daemon reads Slurm, and how much of it. It calls neither Slurm nor a clock.
//
// slurmctld holds its lock on all jobs while it sends them, and cannot say which have changed. So the daemon reads soon
// after news of a change, and otherwise seldom. Most rests are multiples of how long the last read took.
//
// When a pass begins:
// - Without news, the daemon polls once a second, or less often if reading is slow. While no GPU job waits or runs, it
//   polls every five. A timer is never put off.
// - After a wake-up from the plugin, it reads at once if it has already rested. It rests longer during a burst of
//   submissions that starts nothing, but a booked job hardly waits.
// - After its own orders, or a node's notification, it polls within milliseconds and then slows down again.
//
// How much a pass reads:
// - Slurm is asked only for tables that have changed. Now and then, everything is read afresh.
// - Of a long queue, only the jobs of watched users are read. A user is watched after a wake-up, a notification or an
//   order, and while a job of theirs starts or ends.
// - The whole queue is read when the rest of it has gone unread for too long, when news may have been missed, and when
//   a caller or a decision needs it. The Observer also reads it when the nodes or Slurm's settings have changed.
#pragma once

#include "common/model/world.h"

#include <chrono>
#include <map>
#include <optional>
#include <set>
#include <vector>

namespace gpuresv::slurm {

// Returns `known` with `fresh` in place of the users' jobs, or nothing if those have not changed. All are sorted by id.
std::optional<std::vector<Job>> with_jobs_of(const std::set<Uid>& users, std::vector<Job> fresh,
                                             const std::vector<Job>& known);

// Counts each managed node's stray CPUs: those that Slurm has given out and none of `jobs` holds.
std::vector<int> stray_cpus(std::vector<int> allocated_cpus, const Cluster& cluster, const std::vector<Job>& jobs);
// A job has started or ended unseen if a node has stray CPUs, and their number has changed.
bool misses_a_job(const std::vector<int>& stray_before, const std::vector<int>& stray);

// What the job_submit plugin has told of new or changed jobs.
struct WakeUps {
    std::set<Uid> owners;
    bool may_be_booked = false;
    bool some_lost = false;
};

class PollingPolicy {
public:
    using Clock = std::chrono::steady_clock;
    using Instant = Clock::time_point;
    using Span = Clock::duration;

    struct Read {
        // These two ask for all tables, or for the jobs, even if Slurm says that they have not changed.
        bool force_all = false;
        bool force_jobs = false;
        // Only these users' jobs are read. Nothing stands for the whole queue.
        std::optional<std::set<Uid>> users;
    };

    struct Outcome {
        bool had_orders = false;
        // Orders have changed jobs, or some were left for the next pass.
        bool changed_jobs = false;
        // The plugin has read a job's request again, so the job can be decided on without delay.
        bool gated_a_job = false;
        bool release_refused = false;
        // When a fence that Slurm has refused may be tried again.
        Time retry_at = never;
    };

    // News, which may come at any time.
    void on_wake_ups(const WakeUps& wake_ups, Instant now);
    void on_node_notification(Uid owner, Instant now);
    void on_pass_requested();

    // The reading, in the order of a pass. Wake-ups that come after `begin_pass` bring another pass.
    void begin_pass(bool caller_waits, Instant now, Time wall_clock);
    // `known` is the last observation, or null if there is none.
    Read begin_read(const Observation* known, Instant now);
    // `took` is nothing if Slurm said that no job has changed.
    void on_whole_queue(Instant asked_at, std::optional<Span> took);
    // Whether a job that was not read has started or ended, judged by the result of `stray_cpus`.
    bool has_missed_a_job(const std::vector<int>& stray_cpus) const;
    void on_stray_cpus(std::vector<int> stray_cpus, Instant now);
    void on_changed_jobs(const std::vector<Job>& jobs, const Observation* earlier, Instant now);
    // After a slow read, the loop takes the wake-ups that came meanwhile, and asks whether to read again.
    bool was_read_slow(Instant now) const;
    bool should_read_again(const Observation& seen, Instant now) const;
    void end_reading(Instant now);

    // The rest of a pass. While the last decision is fresh, a pass that finds nothing changed need not decide again.
    bool is_decision_fresh(Time wall_clock) const { return pass_began_ < decision_expires_ && wall_clock < timer_; }
    void on_decision(Time wake_at, Time whole_queue_at);
    void on_request(Uid owner, Instant now) { watch(owner, now); }
    void on_order(Uid owner, Instant now) { watch(owner, now); }
    bool is_next_pass_wanted(Time wall_clock) const { return woken_ != Woken::no || wall_clock >= timer_; }
    void on_applied(const Outcome& outcome, Span deciding_took);
    void on_passive_pass(Time wake_at, Instant now);
    void on_failure();

    // Between passes.
    void begin_rest(Instant now, std::chrono::system_clock::time_point wall_clock);
    Instant next_pass_at() const;
    // Waking a sleeping process is the dearest part of a submission for slurmctld. So after the first wake-up, the loop
    // no longer sleeps on their socket, and only looks at it after each short sleep.
    bool sleeps_on_wake_ups() const { return woken_ == Woken::no; }
    Span sleep_time(Instant now) const;

private:
    enum class Woken { no, by_a_job, by_a_booked_job };

    Span rest_before_wake_up() const;
    // The jobs are read in every pass, until a read has begun at or after `until`.
    void watch(Uid user, Instant until);
    void watch_everyone(Instant until);
    std::optional<std::set<Uid>> users_to_read(const std::vector<Job>& known, Instant now) const;

    // These say when to read.
    Woken woken_ = Woken::no;
    Instant woken_at_;
    bool booked_job_came_during_read_ = false;
    Instant pass_began_;
    Instant resting_since_;
    Instant poll_at_;
    Span reading_took_{};
    Span burst_rest_{};
    Span poll_interval_{};
    bool changed_jobs_ = false;
    bool has_gpu_jobs_ = true;
    bool failed_ = false;
    Time timer_ = never;
    Instant decision_expires_;

    // These say how much.
    std::map<Uid, Instant> watched_until_;
    std::optional<Instant> everyone_watched_until_;
    // The owners of jobs that are released and have yet to start.
    std::set<Uid> starting_;
    std::vector<int> stray_cpus_;
    Time whole_queue_at_ = never;
    Instant all_forced_at_;
    Instant queue_asked_at_;
    Instant queue_sent_at_;
    // The lesser of the last two times that the whole queue took, so that one stall does not count.
    Span queue_takes_{};
    Span queue_last_took_{};
};

} // namespace gpuresv::slurm
