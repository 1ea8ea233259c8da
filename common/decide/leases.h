// Gives one job a lease now, or finds when it could have one.
#pragma once

#include "common/decide/admission.h"

namespace gpuresv {

using Options = std::vector<const Option*>;

LeaseRequest lease_request(const Pass& pass, const Waiting& job, const Option& option, const Slots& slots);

// The ways to run that its workspace's rules and budget allow, or why there is none.
struct Permitted {
    Options options;
    std::optional<Refusal> refusal;
};
Permitted permitted_options(const Pass& pass, const Waiting& job);

// Room hardly ever grows during a pass, so a job that is like one that found none does not look.
class RoomSearch {
public:
    // Calls `start` with the permitted options. Returns null if that started the job.
    template <class Start> const Permitted* unless_started(const Pass& pass, const Waiting& job, Start start) {
        const auto [known, is_new] =
            fruitless_.try_emplace({job.demand, job.job->user, job.workspace, job.backing_off});
        if (!is_new)
            return &known->second;
        known->second = permitted_options(pass, job);
        if (!start(known->second.options))
            return &known->second;
        fruitless_.erase(known);
        return nullptr;
    }

private:
    std::map<std::tuple<const Demand*, Uid, const Workspace*, bool>, Permitted> fruitless_;
};

struct Opening {
    const Option* option;
    Slots slots;
    Interval span;
};

// Where the calendar, without the claims in `ignored`, would let the job start now.
std::optional<Opening> opening_now(const Pass& pass, const Allocation& allocation, const Waiting& job,
                                   const Options& options, bool must_be_free, ClaimKinds ignored = {},
                                   const std::function<bool(const Claim&)>& skip = {});

// How long the GPUs that are idle stay free. Most of a long queue fits no such gap, and needs no search for nodes.
class Gaps {
public:
    Gaps(const Pass& pass, const Allocation& allocation) : pass_(pass), allocation_(allocation) {}

    // If not, `opening_now` finds nothing either. Each gap is measured once, so room must not grow meanwhile.
    bool may_hold(const Waiting& job, const Option& option);
    void forget() { gaps_.clear(); }

private:
    const Pass& pass_;
    const Allocation& allocation_;
    // By the guaranteed GPUs that may be drawn on, class and GPUs on a node: when each node's gap ends, latest first.
    std::map<std::tuple<const Reservation*, std::string, int>, std::vector<std::pair<Time, NodeIndex>>> gaps_;
};

// As `opening_now` on free GPUs, but it moves bookings that do not open soon. `failed` is when that last failed, by
// node.
std::optional<Opening> opening_by_repacking(Pass& pass, const Allocation& allocation, const Waiting& job,
                                            const Options& options, std::map<NodeIndex, Time>& failed);

// What a lease that starts later must have room for.
Duration planned_length(const Pass& pass, const Waiting& job, const Option& option);

// The first opening that leaves room for the starts already planned and foreseen.
std::optional<Opening> first_opening(const Pass& pass, const Allocation& allocation, const Waiting& job,
                                     const Options& options);

// Whether other workspaces' guaranteed_gpus alone leave it no room.
bool shut_out_for_good(const Pass& pass, const Waiting& job, const Options& options);

// Whole nodes differ in size, so the price is known only with the opening.
bool is_permitted(const Pass& pass, const Waiting& job, const Opening& opening);

void start_lease(Admission& admission, Waiting& job, const Opening& opening);

// Once overstayers are being stopped for a job's lease, that lease is provisional. It stands in the ledger, unbilled,
// and holds its nodes and its cost against all that comes during the grace.
class ProvisionalLeases {
public:
    explicit ProvisionalLeases(Admission& admission);

    void add(const Waiting& job, const Opening& opening);
    void withdraw(const Waiting& job);
    // Whether an earlier pass has made one for it, which this pass has yet to confirm.
    bool has(const Waiting& job) const;
    // Starts the job on its provisional lease, or keeps the nodes for it. Nothing if it has none that still holds.
    std::optional<Outcome> confirm(Waiting& job);
    // The jobs for which overstayers were stopped come before all others. Leases whose jobs are gone are dropped.
    void confirm_all(std::vector<Waiting>& waiting);

private:
    void withdraw(const Reservation& lease);
    bool keep_nodes(const Waiting& job, const Reservation& lease, const Slots& slots, const View& view);

    Admission& admission_;
    Pass& pass_;
    // Those that earlier passes made, and that this one has not dealt with.
    std::set<ReservationId> open_;
};

} // namespace gpuresv
