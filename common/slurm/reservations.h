// Makes and deletes Slurm reservations. Failures throw slurm::Error.
#pragma once

#include "common/model/world.h"

namespace gpuresv::slurm {

// Slurm picks cores as it creates a reservation, and may refuse busy ones. So a fence is made far ahead, where none
// are, and then moved, which keeps them. Returns its name.
std::string stage_fence(const Fence& fence, Time now);
bool is_staged(Interval span, Time now);
void move_fence(std::string name, Interval span);

// A job in a guard ignores fences and is scheduled before other jobs. The guard itself lies years ahead and is FLEX, so
// it takes nothing from anyone, and no job can die by its ending. It spans all nodes, because Slurm's main
// scheduler passes over a job whose reservation has no node in its partition. Slurm lets every job use it, and the
// job_submit plugin lets no user name it.
void create_guard(const std::string& name, bool associations_are_enforced, Time now);

// `nodes` may be "ALL".
void create_maintenance(const std::string& name, const std::string& nodes, Interval span);

void delete_reservation(const std::string& name);

} // namespace gpuresv::slurm
