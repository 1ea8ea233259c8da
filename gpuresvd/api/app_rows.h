// The ledger's records as the reservation-app protocol shows them.
#pragma once

#include "common/base/json.h"
#include "common/ledger/reservation.h"
#include "common/ledger/sqlite.h"
#include "gpuresvd/api/app_fields.h"

namespace gpuresv {

// The protocol numbers classes and workspaces. Taken from the name, a number outlasts any change to the cluster.
std::int64_t number_of(const std::string& name);
// Nothing if none of `names` has that number.
std::optional<std::string> name_numbered(std::int64_t number, const Names& names);

// The stored reservations that meet an SQL condition, which may go on with ORDER BY and LIMIT.
std::vector<Json> rows_where(Database& ledger, const Zone& zone, const std::string& condition,
                             const Database::Values& values);

} // namespace gpuresv
