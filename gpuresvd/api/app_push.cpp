// How the reservation app tells this controller of changes between two polls.
#include "gpuresvd/api/calls.h"
#include "gpuresvd/app/parsing.h"

namespace gpuresv {

Json take_pushed_rows(const Call& call) {
    const auto config = call.service.config();
    if (!config->app)
        throw denied("no_app", "This gpuresv keeps its own ledger, so there is nothing to push to.");
    app::ClassLabels labels;
    call.service.with_app([&](app::State& state) { labels = state.class_labels; });
    if (labels.empty())
        throw unavailable("The app's GPU classes have not been fetched yet. The next poll will bring these rows.");
    const auto listing = app::read_listing(app::Fields(call.request.arguments()).list("reservations"), labels,
                                           config->default_workspace, call.service.people);
    const auto cancelled = call.change([&](Transaction& transaction) {
        auto& state = transaction.app;
        state.listings.push_back(listing);
        state.pushed.insert(listing.listed.begin(), listing.listed.end());
        return std::count_if(listing.rows.begin(), listing.rows.end(), [&](const app::Row& row) {
            return row.reservation.state != Reservation::State::live && transaction.ledger.find(row.reservation.id);
        });
    });
    return call.read([&](Transaction& transaction) {
        return Json::object({{"applied", listing.listed.size()},
                             {"cancelled", cancelled},
                             {"total_active", transaction.ledger.reservations().size()}});
    });
}

} // namespace gpuresv
