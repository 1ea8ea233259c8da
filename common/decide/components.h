// Slurm starts a heterogeneous job only if its backfill pass can plan each component on nodes of its own.
#pragma once

#include "common/decide/waiting.h"

namespace gpuresv {

// Narrows a component's demand to the nodes that the earlier ones leave. False, and says why, if none will do.
bool keep_apart(Pass& pass, Waiting& job);

} // namespace gpuresv
