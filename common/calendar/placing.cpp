#include "common/calendar/placing.h"

namespace gpuresv {
namespace {

// Lower is better: whether the node is out of service, the GPUs that running jobs would have to give up, the node's
// Weight, and then the GPUs left over.
using PlacingCost = std::pair<std::tuple<bool, int, std::uint32_t>, int>;
std::optional<PlacingCost> placing_cost(const Schedule& schedule, const PlacementRequest& placing, const Slot& slot) {
    const auto room = schedule.calendar.room(slot, placing.span, placing.view);
    if (!slot.load.fits(room))
        return std::nullopt;
    int displaced = 0;
    if (placing.span.start <= schedule.now + schedule.lead()) {
        const Interval opening{placing.span.start, placing.span.start + 1s};
        const auto lack = slot.load.beyond(schedule.calendar.room(slot, opening, placing.view.with(claims::of_runs)));
        displaced = lack == Load{} ? 0 : 1 + lack.gpu_total();
    }
    return PlacingCost{{!schedule.in_service(slot.node), displaced, schedule.cluster().nodes[slot.node].weight},
                       room.gpu_total()};
}

// Gives the GPUs that do not divide evenly to the nodes that must have them, then to any with room.
bool add_odd_gpus(const Schedule& schedule, const PlacementRequest& placing, Slots& slots) {
    const int each = placing.gpus / placing.shape.nodes;
    int odd = placing.gpus % placing.shape.nodes;
    const auto least = [&](const Slot& slot) {
        const auto anchor = std::find_if(placing.around.begin(), placing.around.end(),
                                         [&](const Slot& at) { return at.node == slot.node; });
        return anchor == placing.around.end() ? 0 : anchor->load.gpu_total();
    };
    std::stable_partition(slots.begin(), slots.end(), [&](const Slot& slot) { return least(slot) > each; });
    for (auto& slot : slots) {
        const auto& node = schedule.cluster().nodes[slot.node];
        const Slot larger{slot.node, booking_load(node, placing.gpu_class, each + 1, placing.shape), slot.tenant};
        if (odd > 0 && schedule.calendar.fits(larger, placing.span, placing.view)) {
            slot = larger;
            --odd;
        }
        if (slot.load.gpu_total() < least(slot))
            return false;
    }
    return odd == 0;
}

std::optional<Slots> choose(const Schedule& schedule, const PlacementRequest& placing, const Need& need) {
    const int each = placing.gpus / placing.shape.nodes;
    const auto cost = [&](const Slot& slot) { return placing_cost(schedule, placing, slot); };
    if (auto slots = need.choose(cost); !slots || add_odd_gpus(schedule, placing, *slots))
        return slots;
    // The tightest nodes had no room for the odd GPUs, so try those that have.
    auto slots = need.choose([&](const Slot& slot) -> std::optional<std::pair<bool, PlacingCost>> {
        const auto plain = cost(slot);
        const Slot larger{slot.node,
                          booking_load(schedule.cluster().nodes[slot.node], placing.gpu_class, each + 1, placing.shape),
                          slot.tenant};
        return plain ? std::optional(std::pair{!cost(larger), *plain}) : std::nullopt;
    });
    return slots && add_odd_gpus(schedule, placing, *slots) ? slots : std::nullopt;
}

Time next_claim_end(const Schedule& schedule, const std::vector<Need>& needs, const View& view, Time from) {
    Time next = never;
    for (const auto& need : needs)
        for (const auto& slot : need.candidates.all())
            for (const auto& claim : schedule.calendar.claims(slot.node))
                if (claim.span.end > from && view.sees(claim))
                    next = std::min(next, claim.span.end);
    return next;
}

} // namespace

PlacementRequest placement_request(const Schedule& schedule, const Reservation& booking) {
    // Guaranteed GPUs outlast any window, and wait it out where they are.
    const auto view = View{.kinds = claims::against_booking, .binds_cores = true}.without(
        booking.is_quota() ? claims::windows : ClaimKinds{});
    return {.gpu_class = booking.gpu_class(),
            .gpus = booking.gpu_total(),
            .shape = booking.shape,
            .span = booking.span.from(schedule.now),
            .view = view.skipping(claims::booking, booking.id),
            .bookable = {schedule, booking},
            .local = !booking.is_quota(),
            .tenant = Tenant::of_booking(booking.payer.user)};
}

Load booking_load(const Node& node, const std::string& gpu_class, int gpus, const BookingShape& shape) {
    auto load = node.fair_load(gpu_class, gpus);
    if (shape.cpus > 0)
        load.cores = divide_up(shape.cpus, node.cpus_per_core);
    if (shape.memory > 0 && node.memory > 0)
        load.memory = shape.memory;
    return load;
}

std::vector<Need> needs_of(const Cluster& cluster, const PlacementRequest& placing, int gpus) {
    std::vector<Need> needs;
    const Constraint constraint(placing.shape.constraint);
    const auto may_be_chosen = [&](NodeIndex node) {
        return std::ssize(placing.around) < placing.shape.nodes ||
               std::any_of(placing.around.begin(), placing.around.end(),
                           [&](const Slot& slot) { return slot.node == node; });
    };
    const auto add_need = [&](const Constraint::Alternative& alternative, const Bookable& bookable) {
        auto& need = needs.emplace_back(
            Need{.nodes = placing.shape.nodes, .locality = {placing.local ? &cluster.topology : nullptr}});
        for (NodeIndex index = 0; index < cluster.nodes.size(); ++index) {
            const auto& node = cluster.nodes[index];
            if (!may_be_chosen(index) || count_of(node.gpus, placing.gpu_class) < gpus ||
                (placing.allowed && !placing.allowed(index)) || !bookable.allows(index) ||
                !Constraint::passes(alternative.each, node.features))
                continue;
            if (const auto load = booking_load(node, placing.gpu_class, gpus, placing.shape);
                load.fits(node.capacity()))
                need.candidates.add({index, load, placing.tenant});
        }
        for (const auto& anchor : placing.around)
            need.quotas.push_back({{anchor.node}, 1});
        need.add_quotas(alternative, cluster);
    };
    for (const auto& bookable :
         placing.shape.nodes > 1 ? placing.bookable.each_partition() : std::vector{placing.bookable})
        for (const auto& alternative : constraint.alternatives())
            add_need(alternative, bookable);
    return needs;
}

std::optional<Placement> place(const Schedule& schedule, const PlacementRequest& placing) {
    for (const auto& need : needs_of(schedule.cluster(), placing, placing.gpus / placing.shape.nodes))
        if (const auto slots = choose(schedule, placing, need))
            return placement_of(*slots, schedule.cluster());
    return std::nullopt;
}

Time earliest_start(const Schedule& schedule, PlacementRequest placing) {
    const auto length = placing.span.end == never ? forever : placing.span.length();
    const auto needs = needs_of(schedule.cluster(), placing, placing.gpus / placing.shape.nodes);
    for (Time from = placing.span.start; from < never; from = next_claim_end(schedule, needs, placing.view, from)) {
        Time soonest = never;
        for (const auto& need : needs)
            soonest = std::min(soonest, schedule.calendar.earliest(need, {from, soonest}, length, placing.view));
        from = soonest;
        placing.span = {from, after(from, length)};
        if (from < never && place(schedule, placing))
            return from;
    }
    return never;
}

bool has_room(const Schedule& schedule, const Reservation& booking, const Slots& wanted, Time from, RunId run) {
    return std::all_of(wanted.begin(), wanted.end(), [&](const Slot& slot) {
        return slot.load.gpu_total() + schedule.used(booking, slot.node, {from, never}, run).gpu_total() <=
               gpus_on(booking.placement, schedule.cluster().nodes[slot.node].name);
    });
}

std::vector<Availability> availability(const Schedule& schedule, const std::string& gpu_class, Interval span) {
    std::map<Time, Availability> changes{{span.start, {}}};
    for (NodeIndex index = 0; index < schedule.cluster().nodes.size(); ++index) {
        const auto& node = schedule.cluster().nodes[index];
        const int all = count_of(node.gpus, gpu_class);
        const auto usable = schedule.in_service(index) ? span : span.from(schedule.expected_back(index));
        if (all == 0 || usable.empty())
            continue;
        const auto one = node.load_of({.gpus = {{gpu_class, 1}}});
        const auto slot = static_cast<std::size_t>(std::find(one.gpus.begin(), one.gpus.end(), 1) - one.gpus.begin());
        const auto add = [&](ClaimKinds kinds, int Availability::*count, const auto& count_for) {
            int before = 0;
            for (const auto& [time, load] : schedule.calendar.steps(index, usable, {kinds}))
                if (const int now = count_for(std::min(all, load.gpus.at(slot))); now != before && time < span.end)
                    changes[time].*count += now - std::exchange(before, now);
        };
        add(claims::promised, &Availability::free, [&](int taken) { return all - taken; });
        add(claims::windows, &Availability::set_aside, [](int taken) { return taken; });
    }

    std::vector<Availability> stretches;
    Availability current;
    for (const auto& [time, change] : changes) {
        if (!stretches.empty() && change.free == 0 && change.set_aside == 0)
            continue;
        if (!stretches.empty())
            stretches.back().span.end = time;
        current = {{time, span.end}, current.free + change.free, current.set_aside + change.set_aside};
        stretches.push_back(current);
    }
    return stretches;
}

} // namespace gpuresv
