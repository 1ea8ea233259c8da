// Writes bookings into the ledger of a daemon that is stopped, far sooner than booking them would.
//   seed_ledger STATE_SAVE_LOCATION COUNT
// It reads lines of UID USER NODE GPUS START SECONDS, and takes the first COUNT that fit.
#include "common/base/files.h"
#include "common/calendar/placing.h"
#include "common/gate/snapshot.h"
#include "common/ledger/billing.h"
#include "common/store/store.h"

#include <iostream>

namespace {

using namespace gpuresv;

void seed(const StateFolder& folder, std::size_t count) {
    const auto snapshot = parse_snapshot(read_file(folder.snapshot()).value());
    const Observation seen{.cluster = snapshot.cluster};
    const Directory nobody;
    Store store{Database(folder.ledger())};
    auto ledger = store.load();
    Schedule schedule({snapshot.config, seen, nobody, current_time()}, ledger, {});

    std::uint32_t uid = 0;
    int gpus = 0;
    std::int64_t start = 0;
    std::int64_t seconds = 0;
    for (std::string user, name; ledger.reservations().size() < count;) {
        if (!(std::cin >> uid >> user >> name >> gpus >> start >> seconds))
            throw std::runtime_error("too few of the bookings fit");
        const auto index = seen.cluster.find(name).value();
        const auto& node = seen.cluster.nodes[index];
        Reservation booking{.details = Booking{.idle_since = from_unix(start)},
                            .payer = {snapshot.config.default_workspace, Uid{uid}, user},
                            .gpus = {{node.gpus.front().gpu_class, gpus}},
                            .span = {from_unix(start), from_unix(start + seconds)},
                            .created = schedule.now};
        const Slot slot{index, booking_load(node, booking.gpu_class(), gpus, booking.shape)};
        if (!schedule.calendar.fits(slot, booking.span, {claims::against_booking}))
            continue;
        booking.placement = {node.share_of(slot.load)};
        booking.pricing = pricing_of(booking.gpus, snapshot.config);
        booking.cost = price_of(booking, booking.span, schedule.zone());
        bill(ledger, schedule.add(std::move(booking)).id, {schedule.now, "booked", user});
    }
    store.save(ledger, schedule.now);
}

} // namespace

int main(int count, char** words) {
    try {
        const Names arguments(words + 1, words + count);
        seed(StateFolder(arguments.at(0)), std::stoul(arguments.at(1)));
    } catch (const std::exception& error) {
        std::cerr << "seed_ledger: " << error.what() << '\n';
        return EXIT_FAILURE;
    }
}
