// Makes and deletes Slurm reservations. Failures throw slurm::Error.
#pragma once

#include "common/cluster/observation.h"

namespace gpuresv::slurm {

void create_fence(const Fence& fence, Time now);

// A job in a guard ignores fences and is scheduled before other jobs. The guard itself lies years ahead and is FLEX, so
// it takes nothing from anyone, and no job can die by its ending. `node` may be any that is in service.
void create_guard(const std::string& name, Uid user, const std::string& node, Time now);

// `nodes` may be "ALL".
void create_maintenance(const std::string& name, const std::string& nodes, Interval span);

void delete_reservation(const std::string& name);

} // namespace gpuresv::slurm
