// Observe, decide, apply: woken by submissions, nodes, requests and timers, with a slow poll as the safety net.
#pragma once

#include "common/slurm/observer.h"
#include "common/slurm/pace.h"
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
    using Clock = slurm::Pace::Clock;
    using Woken = slurm::Pace::Woken;

    // Also says whether only a part of the queue was read.
    std::pair<std::shared_ptr<const Observation>, bool> observe();
    void pass();
    void wait();
    bool is_wanted() const;
    Woken take_wake_ups();

    Service& service_;
    Alarm& alarm_;
    const Descriptor& lock_;
    WakeUps wake_ups_;
    Bell bell_;
    Applier applier_{bell_};
    slurm::Observer observer_;
    slurm::Pace pace_;
    Standby standby_;
    Checkup checkup_;
    std::shared_ptr<const Config> config_;
    std::map<JobId, std::string> refused_releases_;
    // When that slurmctld started to which the last pass sent all its orders.
    time_t orders_reached_ = 0;
    Time whole_queue_at_ = never;
    Time wake_at_ = never;
    Clock::time_point decided_until_;
};

} // namespace gpuresv
