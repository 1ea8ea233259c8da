// Reads from slurm.conf which ports Slurm may listen on at a controller. It needs no slurmctld.
#pragma once

#include "common/config/ports.h"

namespace gpuresv::slurm {

// The answer does not depend on the host that asks.
TakenPorts read_ports();

} // namespace gpuresv::slurm
