// The rules of a workspace and of a class: who may see and change a reservation, and what someone may reserve.
#pragma once

#include "common/base/refusal.h"
#include "common/model/ledger_cache.h"
#include "common/model/world.h"
#include "common/policy/prices.h"

namespace gpuresv {

enum class Access {
    // It is treated as if it did not exist.
    none,
    // A teammate sees what it is and when, but not what it costs.
    outline,
    // The owner, the workspace's managers and administrators.
    full,
};

Access access_to(const Payer& owner, const Person& person, const Config& config);
Access access_to(const Reservation& reservation, const Person& person, const Config& config);

// The live reservations to which the person may have access, found without visiting the others.
LedgerCache::List within_sight(const LedgerCache& ledger, const Person& person, const Config& config);

// Throws a Refusal unless the access is at least `needed`. `reservation` is null if there is none with that id.
const Reservation& require(const Reservation* reservation, ReservationId id, Access needed, const Person& person,
                           const Config& config);

// What a budget account has spent in the budget period around `start`, leases that are about to be billed included.
Su committed(const LedgerCache& ledger, const BudgetAccount& account, BudgetPeriod period, Time start,
             const Zone& zone);

// Whether the person may use the workspace at all.
std::optional<Refusal> check_membership(const Person& person, const std::string& workspace, const Config& config);

// `wanted` has an id if it is to replace a live reservation, as in an extension or an adoption. `extra` is what its
// payer would be charged on top of what is already spent. `asker`'s role sets the limits.
std::optional<Refusal> check_rules(const World& world, const LedgerCache& ledger, const Person& asker,
                                   const Reservation& wanted, Su extra);

// For all that people must do in the reservation app, where that is the ledger.
Refusal kept_by_app(const Config& config);

bool is_known_refusal(const std::string& code);
// A refusal's cause without its figures, for squeue.
std::string public_summary(const Refusal& refusal);

} // namespace gpuresv
