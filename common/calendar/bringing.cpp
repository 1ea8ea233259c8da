#include "common/calendar/bringing.h"

#include "common/calendar/repacking.h"

namespace gpuresv {
namespace {

// Whether the GPUs lie as the booking's shape has them, or would with more added. Guaranteed GPUs have no shape.
bool keeps_shape(const Reservation& booking, const std::map<NodeIndex, int>& gpus) {
    const int each = booking.gpu_total() / booking.shape.nodes;
    const auto nodes_over = [&](int count) {
        return std::count_if(gpus.begin(), gpus.end(), [&](const auto& entry) { return entry.second > count; });
    };
    return booking.standing || (nodes_over(0) <= booking.shape.nodes && nodes_over(each + 1) == 0 &&
                                nodes_over(each) <= booking.gpu_total() % booking.shape.nodes);
}

bool shift(Board& board, const Reservation& booking, const Slots& wanted, Time from, const Wish& wish) {
    auto gpus = gpus_by_node(board, booking);
    std::map<NodeIndex, int> least;
    for (const auto& entry : gpus)
        least[entry.first] = board.used(booking, entry.first, wish.span).gpu_total();
    int surplus = 0;
    for (const auto& slot : wanted) {
        auto& floor = least[slot.node];
        floor = std::max(floor, slot.load.gpu_total() + board.used(booking, slot.node, {from, never}).gpu_total());
        surplus += std::max(0, floor - gpus[slot.node]);
        gpus[slot.node] = std::max(gpus[slot.node], floor);
    }
    for (auto& [node, count] : gpus) {
        const int given_up = std::clamp(count - least[node], 0, surplus);
        surplus -= given_up;
        count -= given_up;
    }
    return surplus == 0 && respread(board, booking, gpus, wish);
}

} // namespace

std::map<NodeIndex, int> gpus_by_node(const Board& board, const Reservation& booking) {
    std::map<NodeIndex, int> gpus;
    for (const auto& slot : board.slots(booking.placement))
        gpus[slot.node] = slot.load.gpu_total();
    return gpus;
}

bool respread(Board& board, const Reservation& booking, const std::map<NodeIndex, int>& gpus, Wish wish) {
    if (!keeps_shape(booking, gpus))
        return false;
    const Constraint constraint(booking.shape.constraint);
    Slots all;
    Slots grown;
    for (const auto& [index, count] : gpus) {
        const auto& node = board.cluster().nodes[index];
        if (count == 0)
            continue;
        all.push_back({index, booking_load(node, booking.gpu_class(), count, booking.shape)});
        if (count <= gpus_on(booking.placement, node.name))
            continue;
        if (!Constraint::passes(constraint.alternatives().front().each, node.features))
            return false;
        grown.push_back({index, all.back().load.at_least(board.used(booking, index, wish.span))});
    }
    // Jobs that stay in the booking to their end lie inside its share, and must not count twice.
    for (const auto* run : board.runs_in(booking))
        if (std::all_of(run->chain.begin(), run->chain.end(),
                        [&](const Link& link) { return link.booking == booking.id; }))
            wish.view = wish.view.skipping(Claim::guarantee, format_as(run->id));

    // It leaves its old nodes first, so that what it displaces can go there.
    const auto before = booking.placement;
    board.move(booking, placement_of(all, board.cluster()));
    if (clear_by_repacking(board, grown, wish))
        return true;
    board.move(booking, before);
    return false;
}

bool bring(Board& board, const Reservation& booking, const Slots& wanted, Time from, RunId run) {
    auto wish = wish_of(board, booking);
    // A job that enters the booking only later needs its own GPUs beside it until then.
    wish.view = wish.view.skipping(from > board.now ? run_claims & ~Claim::guarantee : run_claims, format_as(run));
    if (booking.standing || board.has_runs(booking))
        return shift(board, booking, wanted, from, wish);
    wish.around = wanted;
    return move_whole(board, booking, wish);
}

} // namespace gpuresv
