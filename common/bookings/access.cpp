#include "common/bookings/access.h"

#include "common/base/refusal.h"

#include <fmt/core.h>

namespace gpuresv {

Access access_to(const Payer& owner, const Person& person, const Config& config) {
    return owner.user == person.uid || role_of(person, owner.workspace, config) == Role::manager ? Access::full
                                                                                                 : Access::none;
}

Access access_to(const Reservation& reservation, const Person& person, const Config& config) {
    if (access_to(reservation.payer, person, config) == Access::full)
        return Access::full;
    const auto* workspace = config.workspace(reservation.payer.workspace);
    const bool shared = reservation.is_booking() && workspace && (reservation.payer.team || workspace->team_mode);
    return shared && role_of(person, *workspace) == Role::member ? Access::outline : Access::none;
}

Books::List within_sight(const Books& books, const Person& person, const Config& config) {
    auto found = books.of_user(person.uid);
    for (const auto& name : books.workspaces()) {
        const auto role = role_of(person, name, config);
        if (role == Role::outsider)
            continue;
        const bool all = role == Role::manager || config.workspace(name)->team_mode;
        for (const auto* reservation : all ? books.of_workspace(name) : books.team_bookings(name))
            if (reservation->payer.user != person.uid)
                found.push_back(reservation);
    }
    return found;
}

const Reservation& require(const Reservation* reservation, ReservationId id, Access needed, const Person& person,
                           const Config& config) {
    const auto access = reservation ? access_to(*reservation, person, config) : Access::none;
    if (!reservation || access == Access::none)
        throw not_found(fmt::format("You have no reservation {}. 'gpuresv list' shows yours.", id));
    if (access < needed)
        throw forbidden(fmt::format("Only its owner or a manager of workspace {} may change {}.",
                                    quote(reservation->payer.workspace), reservation->title()));
    return *reservation;
}

} // namespace gpuresv
