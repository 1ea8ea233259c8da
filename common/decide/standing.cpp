#include "common/bookings/booking_shape.h"
#include "common/bookings/changes.h"
#include "common/calendar/chain.h"
#include "common/calendar/repacking.h"
#include "common/decide/stages.h"

namespace gpuresv {
namespace {

int wanted_gpus(const Pass& pass, const Workspace& workspace, const std::string& gpu_class) {
    if (pass.now >= workspace.valid.end)
        return 0;
    return std::min(count_of(workspace.guaranteed_gpus, gpu_class), count_of(pass.cluster().all_gpus(), gpu_class));
}

// The settings find a workspace in any case, but its jobs find only bookings under its present spelling.
bool is_still_wanted(const Pass& pass, const Reservation& standing) {
    const auto* workspace = pass.config.workspace(standing.payer.workspace);
    return workspace && workspace->name == standing.payer.workspace &&
           wanted_gpus(pass, *workspace, standing.gpu_class()) == standing.gpu_total();
}

void add_standing_booking(Pass& pass, const Workspace& workspace, const std::string& gpu_class, int gpus) {
    Reservation booking{.gpus = {{gpu_class, gpus}}};
    try {
        booking = shaped_booking(pass.cluster(), {.gpu_class = gpu_class, .gpus = gpus});
    } catch (const Refusal&) {
        // Nodes of unlike sizes cannot be filled evenly. Repair then gathers the GPUs one by one.
    }
    booking.payer = {.workspace = workspace.name, .user_name = by_gpuresv, .team = true};
    booking.span = {std::max(pass.now, workspace.valid.start), never};
    booking.created = pass.now;
    booking.standing = booking.keep = booking.billed = true;
    // Promises that were made before it stand, so it begins once they leave it room.
    auto placement = place_repacking(pass, wish_of(pass, booking));
    if (const Time start = placement ? never : earliest_start(pass, wish_of(pass, booking)); start < never) {
        booking.span.start = start;
        placement = place(pass, wish_of(pass, booking));
    }
    booking.placement = placement.value_or(Placement{});
    pass.add(std::move(booking));
}

// What it waited for may have ended early.
void begin_now_if_possible(Pass& pass, const Reservation& standing) {
    auto wish = wish_of(pass, standing);
    wish.span.start = pass.now;
    if (const auto placement = place(pass, wish))
        pass.change(standing, [&](Reservation& moved) {
            moved.span.start = pass.now;
            moved.placement = *placement;
        });
}

} // namespace

void keep_standing_bookings(Pass& pass) {
    for (const auto* booking : pass.near_bookings())
        if (booking->standing && !is_still_wanted(pass, *booking))
            end_booking(pass, *booking, Reservation::State::ended, by_gpuresv, false);
    for (const auto& workspace : pass.config.workspaces) {
        for (const auto& guaranteed : workspace.guaranteed_gpus) {
            const int gpus = wanted_gpus(pass, workspace, guaranteed.gpu_class);
            const auto* standing = standing_booking(pass.books, workspace.name, guaranteed.gpu_class);
            if (gpus > 0 && !standing)
                add_standing_booking(pass, workspace, guaranteed.gpu_class, gpus);
            else if (standing && standing->span.start > pass.now && workspace.valid.start <= pass.now)
                begin_now_if_possible(pass, *standing);
        }
    }
}

} // namespace gpuresv
