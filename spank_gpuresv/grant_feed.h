// Keeps a step's copy of its job's grant current, while asking slurmctld as seldom as it can.
#pragma once

#include "common/base/sockets.h"
#include "common/gate/node_link.h"
#include "spank_gpuresv/job_files.h"

#include <future>

namespace gpuresv {

class GrantFeed {
public:
    using Clock = std::chrono::steady_clock;

    GrantFeed(const JobFiles& files, slurm::GatedJob job);

    const slurm::GatedJob& job() const { return job_; }
    const Grant& grant() const { return job_.state.grant.value(); }
    // Readable when the daemon has sent a notification.
    int descriptor() const { return socket_.get(); }

    // Takes in what the daemon has said, and reads the grant again if that or a long silence calls for it.
    // Returns when to call it next. It never waits: a call to a slurmctld that is down takes many seconds to fail.
    Clock::time_point update();
    // Reads the grant as it is from now on, and waits for that until `give_up`. Keeps the old one if slurmctld does not
    // answer.
    void reload(Clock::time_point give_up);
    // The daemon has told of a newer grant, which has not been read yet.
    bool behind() const { return announced_serial_ > grant().serial; }
    void notify_daemon(NodeNotification::Kind kind);

private:
    Clock::duration silence_allowed() const;
    void begin_reading();
    bool finish_reading(Clock::time_point give_up);
    void drop_guarantee_and_stop();
    void accept(const std::optional<slurm::GatedJob>& job);

    const JobFiles& files_;
    slurm::GatedJob job_;
    std::vector<Address> daemons_;
    int daemons_port_ = 0;
    Descriptor socket_;
    int announced_serial_ = 0;
    Clock::time_point last_heard_ = Clock::now();
    Clock::time_point last_notified_;
    Clock::time_point last_read_;
    int quick_reads_ = 0;
    std::future<std::optional<slurm::GatedJob>> reading_;
};

} // namespace gpuresv
