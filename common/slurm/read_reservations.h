// Turns Slurm's reservations into windows, fences and guards.
#pragma once

#include "common/cluster/observation.h"
#include "common/slurm/library.h"

namespace gpuresv::slurm {

void read_reservations(Observation& seen, const reserve_info_msg_t& reservations, const node_info_msg_t& nodes,
                       Time now);

} // namespace gpuresv::slurm
