// Keeps a step's copy of its job's grant current, while asking slurmctld as seldom as it can.
#pragma once

#include "common/base/sockets.h"
#include "common/gate/bell.h"
#include "spank_gpuresv/job_files.h"

namespace gpuresv {

class GrantFeed {
public:
    using Clock = std::chrono::steady_clock;

    GrantFeed(const JobFiles& files, slurm::GatedJob job);

    const slurm::GatedJob& job() const { return job_; }
    const Grant& grant() const { return job_.state.grant.value(); }
    // Readable when the daemon has rung.
    int descriptor() const { return socket_.get(); }

    // Takes in what the daemon has said, and reads the grant again if that or a long silence calls for it.
    // Returns when to call it next.
    Clock::time_point update();
    // Keeps the old grant if slurmctld does not answer.
    void reload();
    void ring(Ring::Kind kind);

private:
    Clock::duration silence_allowed() const;
    void accept(const std::optional<slurm::GatedJob>& job);

    const JobFiles& files_;
    slurm::GatedJob job_;
    std::vector<Address> daemons_;
    Descriptor socket_;
    int announced_serial_ = 0;
    Clock::time_point last_heard_ = Clock::now();
    Clock::time_point last_rung_;
    Clock::time_point last_read_;
    int quick_reads_ = 0;
};

} // namespace gpuresv
