// What the hooks need to know of Slurm's reservations, gpuresv's own among them.
#pragma once

#include "common/gate/routing.h"

namespace gpuresv {

// Whether a --reservation, which may be a list, names a fence or guard, only whole nodes, or one reservation of cores.
bool names_own_reservation(const std::string& names);
bool names_whole_nodes(const std::string& names);
bool names_cores(const std::string& names);

// The name of one, or "" if there is none.
std::string any_guard();

// As `ungated`, on the cluster that the daemon has published and with the fences that there are now.
std::optional<JobRequest> ungated_here(const JobRequest& request);

} // namespace gpuresv
