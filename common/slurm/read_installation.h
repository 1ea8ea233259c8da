// Gathers what the doctor looks at.
#pragma once

#include "common/doctor/diagnosis.h"
#include "common/slurm/observer.h"

namespace gpuresv::slurm {

// `seen` is the observer's last. It leaves out `layout_differs` and `unheard_nodes`.
Installation read_installation(const Observer& observer, const Observation& seen);

// Asks the plugin, with an order that it cannot carry out. Nothing if that is not known: the plugin can compare only a
// record of an ordinary user's job that is not over, and only root and SlurmUser may ask.
std::optional<bool> layout_differs(const Observer& observer, const Observation& seen);

} // namespace gpuresv::slurm
