// Keeps a quota in the ledger for each workspace's guaranteed_gpus.
#include "common/calendar/moving.h"
#include "common/decide/stages.h"
#include "common/ledger/book.h"
#include "common/ledger/changes.h"

namespace gpuresv {
namespace {

int wanted_gpus(const Pass& pass, const Workspace& workspace, const std::string& gpu_class) {
    if (pass.now >= workspace.valid.end)
        return 0;
    return std::min(count_of(workspace.guaranteed_gpus, gpu_class), count_of(pass.cluster().all_gpus(), gpu_class));
}

// The settings find a workspace in any case, but its jobs find only bookings under its present spelling.
bool is_still_wanted(const Pass& pass, const Reservation& quota) {
    const auto* workspace = pass.config.workspace(quota.payer.workspace);
    return workspace && workspace->name == quota.payer.workspace &&
           wanted_gpus(pass, *workspace, quota.gpu_class()) == quota.gpu_total();
}

void add_quota(Pass& pass, const Workspace& workspace, const std::string& gpu_class, int gpus) {
    Reservation booking{.gpus = {{gpu_class, gpus}}};
    try {
        booking = shaped_booking(pass.cluster(), {.gpu_class = gpu_class, .gpus = gpus});
    } catch (const Refusal&) {
        // Nodes of unlike sizes cannot be filled evenly. Repair then gathers the GPUs one by one.
    }
    booking.payer = {.workspace = workspace.name, .user_name = by_gpuresv, .team = true};
    booking.span = {std::max(pass.now, workspace.valid.start), never};
    booking.created = pass.now;
    booking.details = GuaranteedQuota{};
    booking.billed = true;
    // Promises that were made before it stand, so it begins once they leave it room.
    auto placement = place_repacking(pass, placement_request(pass, booking));
    if (const Time start = placement ? never : earliest_start(pass, placement_request(pass, booking)); start < never) {
        booking.span.start = start;
        placement = place(pass, placement_request(pass, booking));
    }
    booking.placement = placement.value_or(Placement{});
    pass.add(std::move(booking));
}

// What it waited for may have ended early.
void begin_now_if_possible(Pass& pass, const Reservation& quota) {
    auto placing = placement_request(pass, quota);
    placing.span.start = pass.now;
    if (const auto placement = place(pass, placing))
        pass.change(quota, [&](Reservation& moved) {
            moved.span.start = pass.now;
            moved.placement = *placement;
        });
}

} // namespace

void keep_quotas(Pass& pass) {
    for (const auto* booking : pass.watch_near_bookings())
        if (booking->is_quota() && !is_still_wanted(pass, *booking))
            end_booking(pass, *booking, Reservation::State::ended, by_gpuresv, false);
    for (const auto& workspace : pass.config.workspaces) {
        for (const auto& guaranteed : workspace.guaranteed_gpus) {
            const int gpus = wanted_gpus(pass, workspace, guaranteed.gpu_class);
            const auto* quota = guaranteed_quota(pass.ledger, workspace.name, guaranteed.gpu_class);
            if (gpus > 0 && !quota)
                add_quota(pass, workspace, guaranteed.gpu_class, gpus);
            else if (quota && quota->span.start > pass.now && workspace.valid.start <= pass.now)
                begin_now_if_possible(pass, *quota);
        }
    }
}

} // namespace gpuresv
