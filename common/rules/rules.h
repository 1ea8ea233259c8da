// The rules of a workspace and of a class, applied to a reservation that someone wants.
#pragma once

#include "common/base/refusal.h"
#include "common/calendar/world.h"
#include "common/ledger/books.h"

namespace gpuresv {

// Whether the person may use the workspace at all.
std::optional<Refusal> check_membership(const Person& person, const std::string& workspace, const Config& config);

// `wanted` has an id if it is to replace a live reservation, as in an extension or an adoption. `extra` is what its
// payer would be charged on top of what is already spent. `asker`'s role sets the limits.
std::optional<Refusal> check_rules(const World& world, const Books& books, const Person& asker,
                                   const Reservation& wanted, Su extra);

// For all that people must do in the reservation app, where that is the ledger.
Refusal kept_by_app(const Config& config);

bool is_known_refusal(const std::string& code);
// A refusal's cause without its figures, for squeue.
std::string public_summary(const Refusal& refusal);

} // namespace gpuresv
