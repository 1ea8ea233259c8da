// What is spoken for on each node over time, and which of those claims each question counts.
#pragma once

#include "common/model/world.h"
#include "common/request/need.h"

#include <functional>
#include <variant>

namespace gpuresv {

struct Claim {
    enum class Kind {
        // The part of a booking that no job is linked to.
        booking,
        // A job inside its guarantee.
        guarantee,
        // Jobs that did not pass the gate, and cores in other Slurm reservations.
        ungated,
        // A whole node in another Slurm reservation, fixed or floating.
        window,
        floating,
        // The start of the first in line or of a provisional lease, and the starts foreseen for the jobs behind.
        plan,
        estimate,
        // The start that is kept for a waiting job without GPUs, and the same load from now until then.
        turn,
        before_turn,
        // An overstayer until it could be gone: with some of its notice still to run, or with only its grace.
        notice,
        grace,
        // The grace that follows a guarantee, by which a booking may be late but a planned lease is not.
        last_grace,
        // An overstayer from then to its time limit: one that leases may not reclaim from, or one that they may.
        overstay,
        yielding,
    };

    // Slurm's own claims and the queue's plans have no owner in the ledger.
    using Unowned = std::monostate;
    // The room that repacking keeps for a booking while it moves others, by how deep the search is.
    enum class Placeholder : int {};
    using Owner = std::variant<Unowned, ReservationId, RunId, Placeholder>;

    Kind kind;
    Owner owner;
    Interval span;
    Load load;
    Tenant tenant;
    // Those of its cores that are known to lie on sockets without GPUs.
    int far_cores = 0;
};

// A set of kinds of claim.
class ClaimKinds {
public:
    constexpr ClaimKinds() = default;
    constexpr ClaimKinds(Claim::Kind kind) : bits_(1U << static_cast<unsigned>(kind)) {}
    constexpr ClaimKinds(std::initializer_list<ClaimKinds> parts) {
        for (const auto part : parts)
            bits_ |= part.bits_;
    }

    constexpr bool has_any(ClaimKinds others) const { return (bits_ & others.bits_) != 0; }
    constexpr void remove(ClaimKinds others) { bits_ &= ~others.bits_; }

private:
    unsigned bits_ = 0;
};

namespace claims {
using enum Claim::Kind;

inline constexpr ClaimKinds windows{window, floating};
inline constexpr ClaimKinds turns{turn, before_turn};
// What a run claims after its guarantee, and in all.
inline constexpr ClaimKinds after_guarantee{notice, grace, last_grace, overstay, yielding};
inline constexpr ClaimKinds of_runs{guarantee, after_guarantee};
// Overstayers that could not be gone in time for a booking, and those that a lease cannot have stopped at once.
inline constexpr ClaimKinds too_slow_for_booking{notice, grace};
inline constexpr ClaimKinds too_slow_for_lease{notice, overstay};

// These never add up to more than a node has, unless it has lost something.
inline constexpr ClaimKinds firm{booking, guarantee, ungated};
inline constexpr ClaimKinds firm_or_planned{firm, plan};
inline constexpr ClaimKinds firm_or_foreseen{firm, plan, estimate};
// What any new promise must leave room for.
inline constexpr ClaimKinds promised{firm, plan, windows};

inline constexpr ClaimKinds against_booking{promised, too_slow_for_booking};
inline constexpr ClaimKinds against_lease{promised, too_slow_for_lease, turn};
// What a lease that is planned for later must leave room for as well.
inline constexpr ClaimKinds against_planned_lease{estimate, grace, last_grace};
inline constexpr ClaimKinds against_best_effort{guarantee, ungated, plan, turn, before_turn};
// An overstayer that could not be gone in time keeps its cores as surely as a guarantee does.
inline constexpr ClaimKinds fenced{booking, guarantee, plan, notice};
} // namespace claims

// Which claims count for a question.
struct View {
    ClaimKinds kinds;
    std::function<bool(const Claim&)> skip;
    // Whether a booking must keep cores on the sockets of its GPUs, which --gres-flags=enforce-binding needs.
    bool binds_cores = false;
    // Whether a node that is out of service counts from when it is expected back.
    bool expects_returns = false;

    bool sees(const Claim& claim) const { return kinds.has_any(claim.kind) && !(skip && skip(claim)); }
    View with(ClaimKinds more) const { return {{kinds, more}, skip, binds_cores, expects_returns}; }
    View without(ClaimKinds fewer) const;
    View skipping(std::function<bool(const Claim&)> also) const;
    View skipping(ClaimKinds some, Claim::Owner owner) const;
    View skipping(Claim::Owner owner) const {
        return skipping([=](const Claim& claim) { return claim.owner == owner; });
    }
};

class Calendar {
public:
    explicit Calendar(const World& world);

    void add(NodeIndex node, const Claim& claim);
    void add(const Slots& slots, Claim::Kind kind, Claim::Owner owner, Interval span);
    void remove(NodeIndex node, ClaimKinds kinds, Claim::Owner owner);
    void reserve(NodeIndex node, std::size_t claims) { claims_[node].reserve(claims); }
    // In order of start.
    const std::vector<Claim>& claims(NodeIndex node) const { return claims_[node]; }

    // The sum of the claims from each time at which it changes. The last step is at `span.end`, and is empty.
    std::vector<std::pair<Time, Load>> steps(NodeIndex node, Interval span, const View& view) const;
    // What is free throughout `span`; negative where the node is overdrawn. A node that is out of service at
    // its start has nothing.
    Load room(NodeIndex node, Interval span, const View& view) const { return room(Slot{node}, span, view); }
    // The same for the slot's tenant, who finds nothing beside a claim that clashes, and all that it may preempt.
    Load room(const Slot& slot, Interval span, const View& view) const;
    // Up to when in `span` the slot fits.
    Time fits_until(const Slot& slot, Interval span, const View& view) const;
    bool fits(const Slot& slot, Interval span, const View& view) const {
        return slot.load.fits(capacity(slot.node, span.start, view)) && fits_until(slot, span, view) == span.end;
    }
    bool fits(const Slots& slots, Interval span, const View& view) const;

    // The first start that lies in `within`; `never` if there is none.
    Time earliest(const Need& need, Interval within, Duration length, const View& view) const;

    // When the next claim of these kinds that has not ended by `from` begins on any of the nodes, or `never`.
    Time next(const Slots& slots, ClaimKinds kinds, Time from) const;

private:
    Time usable_from(NodeIndex node, const View& view) const {
        return view.expects_returns || usable_from_[node] == Time{} ? usable_from_[node] : never;
    }
    Load capacity(NodeIndex node, Time from, const View& view) const {
        return from >= usable_from(node, view) ? capacities_[node] : Load{};
    }
    Time earliest(const Slot& slot, Interval within, Duration length, const View& view) const;

    // Calls `visit(time, sum)` at the start of `span` and wherever a claim begins or ends inside it, while that
    // returns true.
    void sweep(const Slot& slot, Interval span, const View& view, const auto& visit) const;

    const std::vector<Node>* nodes_;
    std::vector<Load> capacities_;
    // The epoch for a node that is in service.
    std::vector<Time> usable_from_;
    std::vector<std::vector<Claim>> claims_;
    // By node, the kinds that it has ever had.
    std::vector<ClaimKinds> kinds_;
};

} // namespace gpuresv
