#include "common/calendar/placing.h"

#include "common/request/constraint.h"

namespace gpuresv {
namespace {

// Lower is better: GPUs that running jobs would have to give up, then GPUs left over.
std::optional<std::pair<int, int>> placing_cost(const Board& board, const Wish& wish, const Slot& slot) {
    const auto room = board.calendar.room(slot.node, wish.span, wish.view);
    if (!slot.load.fits(room))
        return std::nullopt;
    int displaced = 0;
    if (wish.span.start <= board.now + board.lead()) {
        const Interval opening{wish.span.start, wish.span.start + 1s};
        const auto lack = slot.load.beyond(board.calendar.room(slot.node, opening, wish.view.with(run_claims)));
        displaced = lack == Load{} ? 0 : 1 + lack.gpu_total();
    }
    return std::pair{displaced, room.gpu_total()};
}

// Gives the GPUs that do not divide evenly to the nodes that must have them, then to any with room.
bool add_odd_gpus(const Board& board, const Wish& wish, Slots& slots) {
    const int each = wish.gpus / wish.shape.nodes;
    int odd = wish.gpus % wish.shape.nodes;
    const auto least = [&](const Slot& slot) {
        const auto anchor =
            std::find_if(wish.around.begin(), wish.around.end(), [&](const Slot& at) { return at.node == slot.node; });
        return anchor == wish.around.end() ? 0 : anchor->load.gpu_total();
    };
    std::stable_partition(slots.begin(), slots.end(), [&](const Slot& slot) { return least(slot) > each; });
    for (auto& slot : slots) {
        const auto& node = board.cluster().nodes[slot.node];
        const Slot larger{slot.node, booking_load(node, wish.gpu_class, each + 1, wish.shape)};
        if (odd > 0 && board.calendar.fits(larger, wish.span, wish.view)) {
            slot = larger;
            --odd;
        }
        if (slot.load.gpu_total() < least(slot))
            return false;
    }
    return odd == 0;
}

std::optional<Slots> choose(const Board& board, const Wish& wish, const Need& need) {
    const int each = wish.gpus / wish.shape.nodes;
    const auto cost = [&](const Slot& slot) { return placing_cost(board, wish, slot); };
    if (auto slots = need.choose(cost); !slots || add_odd_gpus(board, wish, *slots))
        return slots;
    // The tightest nodes had no room for the odd GPUs, so try those that have.
    auto slots = need.choose([&](const Slot& slot) -> std::optional<std::pair<bool, std::pair<int, int>>> {
        const auto plain = cost(slot);
        const Slot larger{slot.node,
                          booking_load(board.cluster().nodes[slot.node], wish.gpu_class, each + 1, wish.shape)};
        return plain ? std::optional(std::pair{!cost(larger), *plain}) : std::nullopt;
    });
    return slots && add_odd_gpus(board, wish, *slots) ? slots : std::nullopt;
}

Time next_claim_end(const Board& board, const std::vector<Need>& needs, const View& view, Time from) {
    Time next = never;
    for (const auto& need : needs)
        for (const auto& slot : need.candidates.all())
            for (const auto& claim : board.calendar.claims(slot.node))
                if (claim.span.end > from && view.sees(claim))
                    next = std::min(next, claim.span.end);
    return next;
}

} // namespace

Wish wish_of(const Board& board, const Reservation& booking) {
    // Guaranteed GPUs outlast any window, and wait it out where they are.
    const View view{booking.standing ? booking_view & ~(Claim::window | Claim::floating) : booking_view};
    return {.gpu_class = booking.gpu_class(),
            .gpus = booking.gpu_total(),
            .shape = booking.shape,
            .span = booking.span.from(board.now),
            .view = view.skipping(Claim::booking, format_as(booking.id))};
}

Load booking_load(const Node& node, const std::string& gpu_class, int gpus, const BookingShape& shape) {
    auto load = node.fair_load(gpu_class, gpus);
    if (shape.cpus > 0)
        load.cores = divide_up(shape.cpus, node.cpus_per_core);
    if (shape.memory > 0 && node.memory > 0)
        load.memory = shape.memory;
    return load;
}

std::vector<Need> needs_of(const Cluster& cluster, const Wish& wish, int gpus) {
    std::vector<Need> needs;
    const Constraint constraint(wish.shape.constraint);
    const auto may_be_chosen = [&](NodeIndex node) {
        return std::ssize(wish.around) < wish.shape.nodes ||
               std::any_of(wish.around.begin(), wish.around.end(), [&](const Slot& slot) { return slot.node == node; });
    };
    for (const auto& alternative : constraint.alternatives()) {
        auto& need = needs.emplace_back(Need{.nodes = wish.shape.nodes});
        for (NodeIndex index = 0; index < cluster.nodes.size(); ++index) {
            const auto& node = cluster.nodes[index];
            if (!may_be_chosen(index) || count_of(node.gpus, wish.gpu_class) < gpus ||
                (wish.allowed && !wish.allowed(index)) || !Constraint::passes(alternative.each, node.features))
                continue;
            if (const auto load = booking_load(node, wish.gpu_class, gpus, wish.shape); load.fits(node.capacity()))
                need.candidates.add({index, load});
        }
        for (const auto& anchor : wish.around)
            need.quotas.push_back({{anchor.node}, 1});
        need.add_quotas(alternative, cluster);
    }
    return needs;
}

std::optional<Placement> place(const Board& board, const Wish& wish) {
    for (const auto& need : needs_of(board.cluster(), wish, wish.gpus / wish.shape.nodes))
        if (const auto slots = choose(board, wish, need))
            return placement_of(*slots, board.cluster());
    return std::nullopt;
}

Time earliest_start(const Board& board, Wish wish) {
    const auto length = wish.span.end == never ? forever : wish.span.length();
    const auto needs = needs_of(board.cluster(), wish, wish.gpus / wish.shape.nodes);
    for (Time from = wish.span.start; from < never; from = next_claim_end(board, needs, wish.view, from)) {
        Time soonest = never;
        for (const auto& need : needs)
            soonest = std::min(soonest, board.calendar.earliest(need, {from, soonest}, length, wish.view));
        from = soonest;
        wish.span = {from, after(from, length)};
        if (from < never && place(board, wish))
            return from;
    }
    return never;
}

bool has_room(const Board& board, const Reservation& booking, const Slots& wanted, Time from, RunId run) {
    return std::all_of(wanted.begin(), wanted.end(), [&](const Slot& slot) {
        return slot.load.gpu_total() + board.used(booking, slot.node, {from, never}, run).gpu_total() <=
               gpus_on(booking.placement, board.cluster().nodes[slot.node].name);
    });
}

} // namespace gpuresv
