#include "common/calendar/calendar.h"

#include <memory_resource>
#include <queue>

namespace gpuresv {
namespace {

// Adds up the claims on a node as one slot meets them.
class Tally {
public:
    Tally(const Node& node, const Slot& slot, const View& view)
        : node_(node), tenant_(slot.tenant),
          near_cores_(view.binds_cores && slot.tenant.kind != Tenant::Kind::none ? node.cores_near_gpus() : 0) {
        count_near_cores(slot.load, slot.tenant, 1);
    }

    // `sign` is 1 as the claim begins, and -1 as it ends.
    void count(const Claim& claim, int sign) {
        if (tenant_.may_preempt(claim.tenant))
            return;
        sum_ = sign > 0 ? sum_ + claim.load : sum_ - claim.load;
        clashes_ += tenant_.clashes(claim.tenant, node_.exclusive_user) ? sign : 0;
        count_near_cores(claim.load, claim.tenant, sign, claim.far_cores);
    }

    Load sum() const {
        const bool shut_out = clashes_ > 0 || (bookings_ > 0 && near_cores_taken_ > near_cores_);
        return shut_out ? sum_.at_least(node_.capacity()) : sum_;
    }

private:
    // The cores that a job leaves idle beside its GPUs may be on another socket than a booking's, so they count as
    // taken.
    void count_near_cores(const Load& load, const Tenant& tenant, int sign, int far_cores = 0) {
        if (near_cores_ == 0)
            return;
        const int share = near_cores_ * load.gpu_total() / total_of(node_.gpus);
        const bool is_booking = tenant.kind == Tenant::Kind::booking;
        near_cores_taken_ +=
            sign * (is_booking ? std::min(load.cores, share)
                               : std::clamp(load.cores - far_cores, std::min(share, near_cores_), near_cores_));
        bookings_ += is_booking ? sign : 0;
    }

    const Node& node_;
    Tenant tenant_;
    int near_cores_;
    Load sum_;
    int clashes_ = 0;
    int bookings_ = 0;
    int near_cores_taken_ = 0;
};

} // namespace

void Calendar::sweep(const Slot& slot, Interval span, const View& view, const auto& visit) const {
    const auto& claims = claims_[slot.node];
    std::array<std::byte, 256> stack;
    std::pmr::monotonic_buffer_resource memory(stack.data(), stack.size());
    // Those that have begun, with the first to end at the back.
    std::pmr::vector<const Claim*> open(&memory);
    open.reserve(stack.size() / sizeof(void*) / 2);
    Tally tally((*nodes_)[slot.node], slot, view);
    auto next = claims.begin();
    for (Time time = span.start; time < span.end;) {
        for (; !open.empty() && open.back()->span.end <= time; open.pop_back())
            tally.count(*open.back(), -1);
        Time change = span.end;
        for (; next != claims.end() && next->span.start < span.end; ++next) {
            if (next->span.end <= time || !view.sees(*next))
                continue;
            if (next->span.start > time) {
                change = next->span.start;
                break;
            }
            tally.count(*next, 1);
            const auto ends_first = [&](const Claim* other) { return other->span.end < next->span.end; };
            open.insert(std::find_if(open.begin(), open.end(), ends_first), &*next);
        }
        if (!visit(time, tally.sum()))
            return;
        time = open.empty() ? change : std::min(change, open.back()->span.end);
    }
}

View View::without(ClaimKinds fewer) const {
    auto narrower = *this;
    narrower.kinds.remove(fewer);
    return narrower;
}

View View::skipping(std::function<bool(const Claim&)> also) const {
    return {
        kinds,
        [first = skip, also = std::move(also)](const Claim& claim) { return (first && first(claim)) || also(claim); },
        binds_cores, expects_returns};
}

View View::skipping(ClaimKinds some, Claim::Owner owner) const {
    return skipping([=](const Claim& claim) { return some.has_any(claim.kind) && claim.owner == owner; });
}

Calendar::Calendar(const World& world)
    : nodes_(&world.cluster().nodes), claims_(world.cluster().nodes.size()), kinds_(claims_.size()) {
    for (NodeIndex node = 0; node < claims_.size(); ++node) {
        capacities_.push_back(world.cluster().nodes[node].capacity());
        usable_from_.push_back(world.in_service(node) ? Time{} : world.expected_back(node));
    }
}

void Calendar::add(NodeIndex node, const Claim& claim) {
    if (claim.span.empty() || claim.load.is_nothing())
        return;
    auto& claims = claims_[node];
    const auto not_later = [&](const Claim& other) { return other.span.start <= claim.span.start; };
    claims.insert(std::find_if(claims.rbegin(), claims.rend(), not_later).base(), claim);
    kinds_[node] = {kinds_[node], claim.kind};
}

void Calendar::add(const Slots& slots, Claim::Kind kind, Claim::Owner owner, Interval span) {
    for (const auto& slot : slots)
        add(slot.node, {kind, owner, span, slot.load, slot.tenant});
}

void Calendar::remove(NodeIndex node, ClaimKinds kinds, Claim::Owner owner) {
    std::erase_if(claims_[node], [&](const Claim& claim) { return kinds.has_any(claim.kind) && claim.owner == owner; });
}

std::vector<std::pair<Time, Load>> Calendar::steps(NodeIndex node, Interval span, const View& view) const {
    std::vector<std::pair<Time, Load>> steps;
    sweep({node}, span, view, [&](Time time, const Load& sum) {
        steps.emplace_back(time, sum);
        return true;
    });
    steps.emplace_back(span.end, Load{});
    return steps;
}

Load Calendar::room(const Slot& slot, Interval span, const View& view) const {
    Load peak;
    sweep(slot, span, view, [&](Time, const Load& sum) {
        peak = peak.at_least(sum);
        return true;
    });
    return capacity(slot.node, span.start, view) - peak;
}

Time Calendar::fits_until(const Slot& slot, Interval span, const View& view) const {
    const auto all = capacity(slot.node, span.start, view);
    sweep(slot, span, view, [&](Time time, const Load& sum) {
        span.end = slot.load.fits(all - sum) ? span.end : time;
        return span.end > time;
    });
    return span.end;
}

bool Calendar::fits(const Slots& slots, Interval span, const View& view) const {
    return std::all_of(slots.begin(), slots.end(), [&](const Slot& slot) { return fits(slot, span, view); });
}

Time Calendar::earliest(const Slot& slot, Interval within, Duration length, const View& view) const {
    within.start = std::max(within.start, usable_from(slot.node, view));
    if (within.empty())
        return never;
    Time start = within.start;
    bool blocked = false;
    sweep(slot, {within.start, never}, view, [&](Time time, const Load& sum) {
        start = std::exchange(blocked, false) ? time : start;
        if (start >= within.end || time >= after(start, length))
            return false;
        blocked = !slot.load.fits(capacities_[slot.node] - sum);
        return true;
    });
    return blocked || start >= within.end ? never : start;
}

Time Calendar::earliest(const Need& need, Interval within, Duration length, const View& view) const {
    // By node, a time before which it has no start. None moves back, so each round moves on or finds the answer.
    std::vector<Time> starts(claims_.size(), Time{});
    std::vector<bool> exact(claims_.size());
    const auto deciding = need.deciding();
    while (!within.empty()) {
        // A node is searched only for as long as it could still be among the first.
        std::priority_queue<Time> soonest;
        const auto chosen = need.choose([&](const Slot& slot) -> std::optional<Time> {
            const Time too_late = soonest.size() < deciding ? within.end : soonest.top();
            auto& start = starts[slot.node];
            if (std::max(start, within.start) < too_late && (start < within.start || !exact[slot.node])) {
                const Time found = earliest(slot, {std::max(start, within.start), too_late}, length, view);
                exact[slot.node] = found < never;
                start = std::min(found, too_late);
            }
            if (start < within.start || start >= too_late)
                return std::nullopt;
            soonest.push(start);
            if (soonest.size() > deciding)
                soonest.pop();
            return start;
        });
        if (!chosen)
            return never;
        const auto [first, last] = std::minmax_element(chosen->begin(), chosen->end(), [&](auto& one, auto& other) {
            return starts[one.node] < starts[other.node];
        });
        within.start = starts[last->node];
        if (starts[first->node] == within.start)
            return within.start;
    }
    return never;
}

Time Calendar::next(const Slots& slots, ClaimKinds kinds, Time from) const {
    Time first = never;
    const auto counts = [&](const Claim& claim) { return kinds.has_any(claim.kind) && claim.span.end > from; };
    for (const auto& slot : slots) {
        const auto& claims = claims_[slot.node];
        if (kinds.has_any(kinds_[slot.node]))
            if (const auto found = std::find_if(claims.begin(), claims.end(), counts); found != claims.end())
                first = std::min(first, found->span.start);
    }
    return first;
}

} // namespace gpuresv
