// Decides which of a step's processes get SIGTERM in a stop, and when.
//
// A process that catches SIGTERM is taken to save its work, and is called a saver here. Savers are signalled at once.
// What they may need while they save is spared until they have ended: their own children, the other end of their pipes,
// and commands in the background. Everything else is signalled at once, so that a script goes no further.
#pragma once

#include "spank_gpuresv/processes.h"

namespace gpuresv {

class SigtermPlan {
public:
    // Processes that start later are never signalled, because they may be what saves the work.
    explicit SigtermPlan(const ProcessTable& processes);

    // Those whose turn has come, each after its parent. None is returned twice.
    std::vector<pid_t> take_due(const ProcessTable& processes);
    bool is_done() const { return unsignalled_.empty(); }

private:
    // By id, when it started.
    std::map<pid_t, std::string> unsignalled_;
};

} // namespace gpuresv
