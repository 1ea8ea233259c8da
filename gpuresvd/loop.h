// Observe, decide, apply: woken by submissions, nodes, requests and timers, with a slow poll as the safety net.
#pragma once

#include "common/slurm/observer.h"
#include "gpuresvd/alarm.h"
#include "gpuresvd/applier.h"
#include "gpuresvd/checkup.h"
#include "gpuresvd/standby.h"
#include "gpuresvd/wake_ups.h"

namespace gpuresv {

class Loop {
public:
    // `lock` is the daemon's lock file, whose time of change is its heartbeat.
    Loop(Service& service, Alarm& alarm, const StateFolder& folder, const Descriptor& lock);

    [[noreturn]] void run();

private:
    using Clock = std::chrono::steady_clock;

    enum class Woken { no, by_a_job, by_a_booked_job };

    // Also says whether only a part of the queue was read.
    std::pair<std::shared_ptr<const Observation>, bool> observe();
    void pass();
    void wait();
    bool is_wanted() const;
    // Returns whether one is for a job that may have an open booking.
    bool take_wake_ups();

    Service& service_;
    Alarm& alarm_;
    const Descriptor& lock_;
    WakeUps wake_ups_;
    Bell bell_;
    Applier applier_{bell_};
    slurm::Observer observer_;
    Standby standby_;
    Checkup checkup_;
    std::shared_ptr<const Config> config_;
    std::map<JobId, std::string> refused_releases_;
    // When that slurmctld started to which the last pass sent all its orders.
    time_t orders_reached_ = 0;
    Woken woken_ = Woken::no;
    Time whole_queue_at_ = never;
    Time wake_at_ = never;
    Clock::time_point decided_until_;
    Clock::duration observing_took_{};
    Clock::duration burst_rest_{};
    bool changed_jobs_ = false;
    // Short after a change whose effect is awaited, and doubling from there.
    Clock::duration poll_interval_{};
};

} // namespace gpuresv
