// The daemon's loop: observe, decide, apply. It hands all news to the PollingPolicy, which says when to go round again.
#pragma once

#include "gpuresvd/loop/applier.h"
#include "gpuresvd/loop/assessor.h"
#include "gpuresvd/loop/installation_check.h"
#include "gpuresvd/loop/passive_mode.h"

namespace gpuresv {

class Loop {
public:
    // `lock` is the daemon's lock file, whose time of change is its heartbeat.
    Loop(Service& service, const Descriptor& lock);

    [[noreturn]] void run();

private:
    using Clock = slurm::PollingPolicy::Clock;

    // Also says whether only a part of the queue was read.
    std::pair<std::shared_ptr<const Observation>, bool> observe();
    void pass(const LoopTrigger::Awaited& awaited);
    void wait();
    bool is_next_pass_wanted() const;
    void take_wake_ups();

    Service& service_;
    const Descriptor& lock_;
    // The socket on which the job_submit plugin asks for a pass.
    Descriptor wake_ups_;
    NodeNotifier node_notifier_;
    Applier applier_{node_notifier_};
    slurm::PollingPolicy polling_;
    slurm::Observer observer_;
    Assessor assessor_{service_.folder().assessments_socket()};
    PassiveMode passive_mode_{service_, observer_};
    InstallationCheck installation_check_{service_, observer_};
    std::shared_ptr<const Config> config_;
    std::map<JobId, std::string> refused_releases_;
    // The boot time of the slurmctld that got all orders of the last pass, or 0 if none did.
    time_t orders_reached_ = 0;
};

} // namespace gpuresv
