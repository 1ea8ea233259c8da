// Everything outside the ledger that a decision may depend on, the time included.
#pragma once

#include "common/cluster/observation.h"
#include "common/rules/person.h"

namespace gpuresv {

struct World {
    const Config& config;
    const Observation& seen;
    const Directory& people;
    Time now;
    // Only some users' jobs were read afresh, so one that seems to wait may have been cancelled some seconds ago.
    bool seen_in_part = false;

    const Cluster& cluster() const { return seen.cluster; }
    const Zone& zone() const { return config.zone; }
    // How far ahead jobs are warned. Never so short that the notice would make a booking late.
    Duration lead() const { return std::max(config.warning_lead, config.notice + config.grace); }
};

} // namespace gpuresv
