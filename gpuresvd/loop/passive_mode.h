// The daemon's passes while it is disabled or only observes. They remove its holds and reservations from Slurm.
#pragma once

#include "common/observe/dry_run.h"
#include "common/slurm/observer.h"
#include "gpuresvd/service/service.h"

namespace gpuresv {

class PassiveMode {
public:
    PassiveMode(Service& service, const slurm::Observer& observer) : service_(service), observer_(observer) {}

    // Returns when the next pass is due.
    Time pass(Mode mode, const Observation& seen, const Config& config);
    // Cleans up after the passive mode. The loop calls it after each pass that enforces.
    void end();

private:
    void begin_trial();
    // Returns whether it changed a job.
    bool withdraw(const Observation& seen);
    Time observe(const Observation& seen, const Config& config);

    Service& service_;
    const slurm::Observer& observer_;
    const StateFolder& folder_ = service_.folder();
    std::optional<DryRun> dry_run_;
    std::optional<Findings> findings_;
    bool may_have_trial_ = true;
    bool withdrawn_ = false;
};

} // namespace gpuresv
