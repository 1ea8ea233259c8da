// Asks Slurm, through the job_submit plugin, for the priorities of held jobs and the limits that hold them.
#pragma once

#include "common/base/sockets.h"
#include "common/slurm/assessing.h"

namespace gpuresv {

class Assessor {
public:
    // The plugin cannot answer through Slurm's call, so it sends a datagram to `path` before that call returns.
    explicit Assessor(const std::string& path) : socket_(local_datagram_listener(path)) {}

    bool is_due() const { return assessing_.is_due(slurm::Assessing::Clock::now()); }
    // Throws slurm::Error if slurmctld does not answer.
    std::shared_ptr<const Assessments> assess(const Observation& seen);

private:
    // Returns whether the plugin answered.
    bool ask(std::span<const Order::Question> questions);

    Descriptor socket_;
    slurm::Assessing assessing_;
};

} // namespace gpuresv
