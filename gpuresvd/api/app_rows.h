// Lists the ledger's records for other controllers, as the reservation-app protocol shows them.
#pragma once

#include "gpuresvd/api/calls.h"
#include "gpuresvd/app/parsing.h"

namespace gpuresv {

// The protocol numbers classes and workspaces. Taken from the name, a number outlasts any change to the cluster.
std::int64_t number_of(const std::string& name);
// Nothing if none of `names` has that number.
std::optional<std::string> name_numbered(std::int64_t number, const Names& names);

// Returns an array of the stored reservations that meet an SQL condition, which may go on with ORDER BY and LIMIT.
Json rows_where(const Call& call, const std::string& condition, const Database::Values& values);

} // namespace gpuresv
