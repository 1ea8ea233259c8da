#include "common/calendar/repacking.h"

namespace gpuresv {
namespace {

// Bounds on the search: nodes tried for one booking, and how far a move may set off others.
constexpr int most_tries = 4;
constexpr int deepest_chain = 3;

class Repacker {
public:
    // It moves only the bookings that `may_move` sees.
    Repacker(Board& board, ReservationId seniority, View may_move = {Claim::booking})
        : board_(board), seniority_(seniority), may_move_(std::move(may_move)) {}

    std::optional<Placement> place(const Wish& wish, int depth) {
        if (auto placement = gpuresv::place(board_, wish); placement || depth == deepest_chain)
            return placement;
        std::set<NodeIndex> tried;
        auto loose = wish;
        loose.view = wish.view.skipping([&](const Claim& claim) { return movable(claim, wish) != nullptr; });
        loose.allowed = [&](NodeIndex node) { return !tried.contains(node) && (!wish.allowed || wish.allowed(node)); };
        for (int attempt = 0; attempt < most_tries; ++attempt) {
            auto placement = gpuresv::place(board_, loose);
            if (!placement)
                break;
            const auto slots = board_.slots(*placement);
            if (clear(slots, wish, depth))
                return placement;
            tried.insert(slots.back().node);
        }
        return std::nullopt;
    }

    bool clear(const Slots& slots, const Wish& wish, int depth) {
        const auto undo_to = moves_.size();
        for (const bool smallest_first : {true, false}) {
            if (move_away(slots, wish, depth, smallest_first))
                return true;
            undo(undo_to);
        }
        return false;
    }

private:
    const Reservation* movable(const Claim& claim, const Wish& wish) const {
        if (claim.kind != Claim::booking || !claim.span.overlaps(wish.span) || !wish.view.sees(claim) ||
            !may_move_.sees(claim))
            return nullptr;
        const auto* booking = board_.books.find(ReservationId{claim.owner});
        return booking && !board_.has_runs(*booking) && !booking->standing &&
                       !board_.being_cleared.contains(booking->id)
                   ? booking
                   : nullptr;
    }

    void move(const Reservation& booking, Placement placement) {
        moves_.emplace_back(&booking, booking.placement);
        board_.move(booking, std::move(placement));
    }

    void undo(std::size_t size) {
        for (; moves_.size() > size; moves_.pop_back())
            board_.move(*moves_.back().first, moves_.back().second);
    }

    bool expendable(const Reservation& booking) const {
        return seniority_ != ReservationId::none && booking.id > seniority_;
    }

    std::vector<const Reservation*> lift(const Slots& slots, const Wish& wish, bool smallest_first) {
        std::vector<const Reservation*> lifted;
        for (const auto& slot : slots) {
            std::vector<const Reservation*> there;
            for (const auto& claim : board_.calendar.claims(slot.node))
                if (const auto* booking = movable(claim, wish))
                    there.push_back(booking);
            const auto order = [&](const Reservation* booking) {
                return std::tuple{!expendable(*booking), booking->gpu_total() * (smallest_first ? 1 : -1),
                                  -format_as(booking->id)};
            };
            std::sort(there.begin(), there.end(), [&](auto* left, auto* right) { return order(left) < order(right); });
            for (const auto* booking : there) {
                if (board_.calendar.fits(slot, wish.span.within(booking->span), wish.view))
                    continue;
                lifted.push_back(booking);
                move(*booking, {});
            }
        }
        std::sort(lifted.begin(), lifted.end(),
                  [](auto* left, auto* right) { return left->gpu_total() > right->gpu_total(); });
        return lifted;
    }

    bool move_away(const Slots& slots, const Wish& wish, int depth, bool smallest_first) {
        const auto lifted = lift(slots, wish, smallest_first);
        if (!board_.calendar.fits(slots, wish.span, wish.view))
            return false;
        // Owned by no booking, so nothing further down can move it.
        const std::int64_t holder = -1 - depth;
        board_.calendar.add(slots, Claim::booking, holder, wish.span);
        const bool cleared = std::all_of(lifted.begin(), lifted.end(), [&](const Reservation* booking) {
            auto placement = place(wish_of(board_, *booking), depth + 1);
            if (placement)
                move(*booking, std::move(*placement));
            return placement || expendable(*booking);
        });
        for (const auto& slot : slots)
            board_.calendar.remove(slot.node, Claim::booking, holder);
        return cleared;
    }

    Board& board_;
    ReservationId seniority_;
    View may_move_;
    std::vector<std::pair<const Reservation*, Placement>> moves_;
};

} // namespace

std::optional<Placement> place_repacking(Board& board, const Wish& wish, ReservationId seniority) {
    return Repacker(board, seniority).place(wish, 0);
}

bool move_whole(Board& board, const Reservation& booking, const Wish& wish, ReservationId seniority) {
    const auto before = booking.placement;
    board.move(booking, {});
    const auto placement = place_repacking(board, wish, seniority);
    board.move(booking, placement.value_or(before));
    return placement.has_value();
}

bool clear_by_repacking(Board& board, const Slots& slots, const Wish& wish, Time fixed_until) {
    // The booking that the room is for stays where it is, however far the moves lead.
    const auto may_move = wish.view.skipping([=](const Claim& claim) { return claim.span.start <= fixed_until; });
    return Repacker(board, ReservationId::none, may_move).clear(slots, wish, 0);
}

} // namespace gpuresv
