// What is spoken for on each node over time. Knows nothing of who claims it, or why.
#pragma once

#include "common/request/need.h"

#include <functional>

namespace gpuresv {

struct Claim {
    enum Kind : unsigned {
        // The part of a booking that no job is linked to.
        booking = 1U << 0,
        // A job inside its guarantee.
        guarantee = 1U << 1,
        // Jobs that did not pass the gate, and cores in other Slurm reservations.
        ungated = 1U << 2,
        // A whole node in another Slurm reservation, fixed or floating.
        window = 1U << 3,
        floating = 1U << 4,
        // The start of the first in line or a pledged lease, and the starts foreseen for the jobs behind.
        plan = 1U << 5,
        estimate = 1U << 6,
        // An overstayer until it could be gone: with some of its notice still to run, or with only its grace.
        notice = 1U << 7,
        grace = 1U << 8,
        // The grace that follows a guarantee, by which a booking may be late but a planned lease is not.
        last_grace = 1U << 9,
        // An overstayer from then to its time limit: one that leases may not reclaim from, or one that they may.
        overstay = 1U << 10,
        yielding = 1U << 11,
    };

    Kind kind;
    // The reservation's or run's number.
    std::int64_t owner = 0;
    Interval span;
    Load load;
};

// Which claims count for a question.
struct View {
    unsigned kinds = 0;
    std::function<bool(const Claim&)> skip;

    bool sees(const Claim& claim) const { return (kinds & claim.kind) != 0 && !(skip && skip(claim)); }
    View with(unsigned more) const { return {kinds | more, skip}; }
    View without(unsigned fewer) const { return {kinds & ~fewer, skip}; }
    View skipping(std::function<bool(const Claim&)> also) const;
    View skipping(unsigned owner_kinds, std::int64_t owner) const;
};

inline constexpr unsigned run_claims =
    Claim::guarantee | Claim::notice | Claim::grace | Claim::last_grace | Claim::overstay | Claim::yielding;
// These never add up to more than a node has, unless it has lost something.
inline constexpr unsigned firm_claims = Claim::booking | Claim::guarantee | Claim::ungated;
// What any new promise must leave room for.
inline constexpr unsigned prior_claims = firm_claims | Claim::window | Claim::floating | Claim::plan;

class Calendar {
public:
    explicit Calendar(const Cluster& cluster);

    void add(NodeIndex node, const Claim& claim);
    void add(const Slots& slots, Claim::Kind kind, std::int64_t owner, Interval span);
    void remove(NodeIndex node, unsigned kinds, std::int64_t owner);
    void reserve(NodeIndex node, std::size_t claims) { claims_[node].reserve(claims); }
    // In order of start.
    const std::vector<Claim>& claims(NodeIndex node) const { return claims_[node]; }

    // The sum of the claims from each time at which it changes. The last step is at `span.end`, and is empty.
    std::vector<std::pair<Time, Load>> steps(NodeIndex node, Interval span, const View& view) const;
    // What is free throughout `span`; negative where the node is overdrawn. A node out of service has nothing.
    Load room(NodeIndex node, Interval span, const View& view) const;
    // Up to when in `span` the slot fits.
    Time fits_until(const Slot& slot, Interval span, const View& view) const;
    bool fits(const Slot& slot, Interval span, const View& view) const {
        return slot.load.fits(capacities_[slot.node]) && fits_until(slot, span, view) == span.end;
    }
    bool fits(const Slots& slots, Interval span, const View& view) const;

    // The first start that lies in `within`; `never` if there is none.
    Time earliest(const Need& need, Interval within, Duration length, const View& view) const;

    // When the next claim of these kinds that has not ended by `from` begins on any of the nodes, or `never`.
    Time next(const Slots& slots, unsigned kinds, Time from) const;

private:
    Time earliest(const Slot& slot, Interval within, Duration length, const View& view) const;

    std::vector<Load> capacities_;
    std::vector<std::vector<Claim>> claims_;
    // By node, the kinds that it has ever had.
    std::vector<unsigned> kinds_;
};

} // namespace gpuresv
