// What --nodelist demands.
#pragma once

#include "common/request/job_request.h"

namespace gpuresv {

// How many of the listed nodes the job must have. A list of more nodes than it may have is a choice among them.
inline int required_nodes(const JobRequest& request) {
    const auto listed = static_cast<int>(request.nodelist.names.size());
    return request.max_nodes > 0 && listed > request.max_nodes ? 0 : listed;
}

} // namespace gpuresv
