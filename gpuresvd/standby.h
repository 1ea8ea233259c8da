// The daemon's passes while it does not enforce: it takes its hands off Slurm, and in observe mode decides on a shadow.
#pragma once

#include "common/observe/shadow.h"
#include "common/slurm/observer.h"
#include "gpuresvd/service.h"

namespace gpuresv {

// As if no job had passed the gate.
std::shared_ptr<Observation> without_states(Observation seen);

class Standby {
public:
    Standby(Service& service, const slurm::Observer& observer, StateFolder folder)
        : service_(service), observer_(observer), folder_(std::move(folder)) {}

    Mode mode(const Config& config) const { return folder_.is_disabled() ? Mode::disabled : config.mode; }

    // Returns when the next is due.
    Time pass(Mode mode, const Observation& seen, const Config& config);
    // After a pass that enforced.
    void end();

private:
    void begin_trial();
    // Returns whether it changed a job.
    bool withdraw(const Observation& seen);
    Time observe(const Observation& seen, const Config& config);

    Service& service_;
    const slurm::Observer& observer_;
    StateFolder folder_;
    std::optional<Shadow> shadow_;
    std::optional<Findings> findings_;
    bool may_have_trial_ = true;
    bool withdrawn_ = false;
};

} // namespace gpuresv
