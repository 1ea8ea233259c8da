// Who may see and change a reservation.
#pragma once

#include "common/ledger/books.h"
#include "common/rules/person.h"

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
Books::List within_sight(const Books& books, const Person& person, const Config& config);

// Throws a Refusal unless the access is at least `needed`. `reservation` is null if there is none with that id.
const Reservation& require(const Reservation* reservation, ReservationId id, Access needed, const Person& person,
                           const Config& config);

} // namespace gpuresv
