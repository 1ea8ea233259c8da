// Runs the doctor's checks inside the daemon, for `gpuresv status` and the log.
#pragma once

#include "common/slurm/observer.h"
#include "gpuresvd/service/service.h"

namespace gpuresv {

class InstallationCheck {
public:
    InstallationCheck(Service& service, const slurm::Observer& observer) : service_(service), observer_(observer) {}

    // Does nothing unless Slurm's settings have been read anew, or an argument has changed.
    void run(const Observation& seen, const std::shared_ptr<const Config>& config, const Names& unheard_nodes);

private:
    Service& service_;
    const slurm::Observer& observer_;
    std::tuple<time_t, std::shared_ptr<const Config>, Names> checked_;
    // The plugin is asked only once for each start of slurmctld, because slurmctld logs the question.
    time_t boot_time_ = 0;
    std::optional<bool> layout_differs_;
};

} // namespace gpuresv
