#include "common/calendar/moving.h"

namespace gpuresv {
namespace {

// Bounds on the search: nodes tried for one booking, and how far a move may set off others.
constexpr int most_tries = 4;
constexpr int deepest_chain = 3;

class Repacker {
public:
    // It moves only the bookings that `may_move` sees.
    Repacker(Schedule& schedule, ReservationId seniority, View may_move = {claims::booking})
        : schedule_(schedule), seniority_(seniority), may_move_(std::move(may_move)) {}

    std::optional<Placement> place(const PlacementRequest& placing, int depth) {
        if (auto placement = gpuresv::place(schedule_, placing); placement || depth == deepest_chain)
            return placement;
        std::set<NodeIndex> tried;
        auto loose = placing;
        loose.view = placing.view.skipping([&](const Claim& claim) { return movable(claim, placing) != nullptr; });
        loose.allowed = [&](NodeIndex node) {
            return !tried.contains(node) && (!placing.allowed || placing.allowed(node));
        };
        for (int attempt = 0; attempt < most_tries; ++attempt) {
            auto placement = gpuresv::place(schedule_, loose);
            if (!placement)
                break;
            const auto slots = slots_of(*placement, schedule_.cluster(), placing.tenant);
            if (clear(slots, placing, depth))
                return placement;
            tried.insert(slots.back().node);
        }
        return std::nullopt;
    }

    bool clear(const Slots& slots, const PlacementRequest& placing, int depth) {
        const auto undo_to = moves_.size();
        for (const bool smallest_first : {true, false}) {
            if (move_away(slots, placing, depth, smallest_first))
                return true;
            undo(undo_to);
        }
        return false;
    }

private:
    const Reservation* movable(const Claim& claim, const PlacementRequest& placing) const {
        if (claim.kind != claims::booking || !claim.span.overlaps(placing.span) || !placing.view.sees(claim) ||
            !may_move_.sees(claim))
            return nullptr;
        const auto* id = std::get_if<ReservationId>(&claim.owner);
        const auto* booking = id ? schedule_.ledger.find(*id) : nullptr;
        return booking && !schedule_.has_runs(*booking) && !booking->is_quota() &&
                       !schedule_.being_cleared.contains(booking->id)
                   ? booking
                   : nullptr;
    }

    void move(const Reservation& booking, Placement placement) {
        moves_.emplace_back(&booking, booking.placement);
        schedule_.move(booking, std::move(placement));
    }

    void undo(std::size_t size) {
        for (; moves_.size() > size; moves_.pop_back())
            schedule_.move(*moves_.back().first, moves_.back().second);
    }

    bool expendable(const Reservation& booking) const {
        return seniority_ != ReservationId::none && booking.id > seniority_;
    }

    std::vector<const Reservation*> lift(const Slots& slots, const PlacementRequest& placing, bool smallest_first) {
        std::vector<const Reservation*> lifted;
        for (const auto& slot : slots) {
            std::vector<const Reservation*> there;
            for (const auto& claim : schedule_.calendar.claims(slot.node))
                if (const auto* booking = movable(claim, placing))
                    there.push_back(booking);
            const auto order = [&](const Reservation* booking) {
                return std::tuple{!expendable(*booking), booking->gpu_total() * (smallest_first ? 1 : -1),
                                  -format_as(booking->id)};
            };
            std::sort(there.begin(), there.end(), [&](auto* left, auto* right) { return order(left) < order(right); });
            for (const auto* booking : there) {
                if (schedule_.calendar.fits(slot, placing.span.within(booking->span), placing.view))
                    continue;
                lifted.push_back(booking);
                move(*booking, {});
            }
        }
        std::sort(lifted.begin(), lifted.end(),
                  [](auto* left, auto* right) { return left->gpu_total() > right->gpu_total(); });
        return lifted;
    }

    bool move_away(const Slots& slots, const PlacementRequest& placing, int depth, bool smallest_first) {
        const auto lifted = lift(slots, placing, smallest_first);
        if (!schedule_.calendar.fits(slots, placing.span, placing.view))
            return false;
        // Owned by no booking, so nothing further down can move it.
        const Claim::Placeholder holder{depth};
        schedule_.calendar.add(slots, claims::booking, holder, placing.span);
        const bool cleared = std::all_of(lifted.begin(), lifted.end(), [&](const Reservation* booking) {
            auto placement = place(placement_request(schedule_, *booking), depth + 1);
            if (placement)
                move(*booking, std::move(*placement));
            return placement || expendable(*booking);
        });
        for (const auto& slot : slots)
            schedule_.calendar.remove(slot.node, claims::booking, holder);
        return cleared;
    }

    Schedule& schedule_;
    ReservationId seniority_;
    View may_move_;
    std::vector<std::pair<const Reservation*, Placement>> moves_;
};

// Whether the GPUs lie as the booking's shape has them, or would with more added. Guaranteed GPUs have no shape.
bool keeps_shape(const Reservation& booking, const std::map<NodeIndex, int>& gpus) {
    const int each = booking.gpu_total() / booking.shape.nodes;
    const auto nodes_over = [&](int count) {
        return std::count_if(gpus.begin(), gpus.end(), [&](const auto& entry) { return entry.second > count; });
    };
    return booking.is_quota() || (nodes_over(0) <= booking.shape.nodes && nodes_over(each + 1) == 0 &&
                                  nodes_over(each) <= booking.gpu_total() % booking.shape.nodes);
}

bool shift(Schedule& schedule, const Reservation& booking, const Slots& wanted, Time from,
           const PlacementRequest& placing) {
    auto gpus = gpus_by_node(schedule, booking);
    std::map<NodeIndex, int> least;
    for (const auto& entry : gpus)
        least[entry.first] = schedule.used(booking, entry.first, placing.span).gpu_total();
    int surplus = 0;
    for (const auto& slot : wanted) {
        auto& fewest = least[slot.node];
        fewest = std::max(fewest, slot.load.gpu_total() + schedule.used(booking, slot.node, {from, never}).gpu_total());
        surplus += std::max(0, fewest - gpus[slot.node]);
        gpus[slot.node] = std::max(gpus[slot.node], fewest);
    }
    for (auto& [node, count] : gpus) {
        const int given_up = std::clamp(count - least[node], 0, surplus);
        surplus -= given_up;
        count -= given_up;
    }
    return surplus == 0 && respread(schedule, booking, gpus, placing);
}

} // namespace

std::optional<Placement> place_repacking(Schedule& schedule, const PlacementRequest& placing, ReservationId seniority) {
    return Repacker(schedule, seniority).place(placing, 0);
}

bool move_whole(Schedule& schedule, const Reservation& booking, const PlacementRequest& placing,
                ReservationId seniority) {
    const auto before = booking.placement;
    schedule.move(booking, {});
    const auto placement = place_repacking(schedule, placing, seniority);
    schedule.move(booking, placement.value_or(before));
    return placement.has_value();
}

bool clear_by_repacking(Schedule& schedule, const Slots& slots, const PlacementRequest& placing, Time fixed_until) {
    // The booking that the room is for stays where it is, however far the moves lead.
    const auto may_move = placing.view.skipping([=](const Claim& claim) { return claim.span.start <= fixed_until; });
    return Repacker(schedule, ReservationId::none, may_move).clear(slots, placing, 0);
}

std::map<NodeIndex, int> gpus_by_node(const Schedule& schedule, const Reservation& booking) {
    std::map<NodeIndex, int> gpus;
    for (const auto& slot : schedule.slots(booking.placement))
        gpus[slot.node] = slot.load.gpu_total();
    return gpus;
}

bool respread(Schedule& schedule, const Reservation& booking, const std::map<NodeIndex, int>& gpus,
              PlacementRequest placing) {
    if (!keeps_shape(booking, gpus))
        return false;
    const Constraint constraint(booking.shape.constraint);
    Slots all;
    Slots grown;
    for (const auto& [index, count] : gpus) {
        const auto& node = schedule.cluster().nodes[index];
        if (count == 0)
            continue;
        all.push_back({index, booking_load(node, booking.gpu_class(), count, booking.shape)});
        if (count <= gpus_on(booking.placement, node.name))
            continue;
        if (!placing.bookable.allows(index) ||
            !Constraint::passes(constraint.alternatives().front().each, node.features))
            return false;
        grown.push_back({index, all.back().load.at_least(schedule.used(booking, index, placing.span)), placing.tenant});
    }
    Need together{.nodes = static_cast<int>(all.size()), .locality = {&schedule.cluster().topology}};
    for (const auto& slot : all)
        together.candidates.add(slot);
    if (placing.local && !together.any())
        return false;
    // Jobs that stay in the booking to their end lie inside its share, and must not count twice.
    for (const auto* run : schedule.runs_in(booking))
        if (std::all_of(run->chain.begin(), run->chain.end(),
                        [&](const Link& link) { return link.booking == booking.id; }))
            placing.view = placing.view.skipping(claims::guarantee, run->id);

    // It leaves its old nodes first, so that what it displaces can go there.
    const auto before = booking.placement;
    schedule.move(booking, placement_of(all, schedule.cluster()));
    if (clear_by_repacking(schedule, grown, placing))
        return true;
    schedule.move(booking, before);
    return false;
}

bool migrate(Schedule& schedule, const Reservation& booking, const Slots& wanted, Time from, RunId run) {
    auto placing = placement_request(schedule, booking);
    // A job that enters the booking only later needs its own GPUs beside it until then.
    placing.view = placing.view.skipping(from > schedule.now ? claims::after_guarantee : claims::of_runs, run);
    if (booking.is_quota() || schedule.has_runs(booking))
        return shift(schedule, booking, wanted, from, placing);
    placing.around = wanted;
    return move_whole(schedule, booking, placing);
}

} // namespace gpuresv
