// Once overstayers are being stopped for a job's lease, that lease is pledged to it: it stands in the ledger, unbilled,
// and holds its nodes and its cost against all that comes during the grace.
#pragma once

#include "common/decide/leases.h"

namespace gpuresv {

void pledge_lease(Pass& pass, const Waiting& job, const Opening& opening);

// Starts the job on its pledged lease, or keeps the nodes for it. Nothing if it has no pledge that still holds.
std::optional<Outcome> redeem_pledge(Pass& pass, Waiting& job);

} // namespace gpuresv
