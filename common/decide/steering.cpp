#include "common/calendar/placing.h"
#include "common/decide/stages.h"
#include "common/decide/victims.h"

namespace gpuresv {
namespace {

void steer(Pass& pass, const Reservation& booking) {
    const auto wish = wish_of(pass, booking);
    const Cause cause{Cause::Kind::booking, wish.span.start};
    const auto other_bookings = View{Claim::booking}.skipping(Claim::booking, format_as(booking.id));
    bool warned = false;
    bool only_warned = false;
    const auto harm_on = [&](const Slot& slot) -> std::optional<Harm> {
        const auto beside =
            pass.calendar.steps(slot.node, {cause.needed, cause.needed + 1s}, other_bookings).front().second;
        const auto victims = victims_for(pass, {slot.node, slot.load + beside}, cause);
        const auto is_warned = [](const Run* run) { return run->warning.has_value(); };
        if (!victims || (only_warned && !std::all_of(victims->runs.begin(), victims->runs.end(), is_warned)))
            return std::nullopt;
        warned = warned || std::any_of(victims->runs.begin(), victims->runs.end(), is_warned);
        return victims->harm;
    };
    const auto total = [&](const Slots& slots) {
        Harm harm;
        for (const auto& slot : slots)
            harm = harm + harm_on(slot).value_or(Harm{});
        return harm;
    };

    const Harm here = total(pass.slots(booking.placement));
    if (here == Harm{})
        return;
    // Once its jobs have been warned, it moves only where nobody else must be, so that warnings do not wander.
    only_warned = warned;
    for (const auto& need : needs_of(pass.cluster(), wish, wish.gpus / wish.shape.nodes)) {
        const auto slots = need.choose([&](const Slot& slot) {
            return pass.calendar.fits(slot, wish.span, wish.view) ? harm_on(slot) : std::nullopt;
        });
        if (slots && total(*slots) < here)
            return pass.move(booking, placement_of(*slots, pass.cluster()));
    }
}

} // namespace

void steer_bookings(Pass& pass) {
    for (const auto* booking : pass.near_bookings())
        if (pass.due(booking->span.start - pass.lead()) && booking->span.end > pass.now && !pass.has_runs(*booking) &&
            !booking->degraded(pass.now) && !pass.being_cleared.contains(booking->id) &&
            booking->gpu_total() % booking->shape.nodes == 0)
            steer(pass, *booking);
}

} // namespace gpuresv
