// Gives one job a lease now, or finds when it could have one.
#pragma once

#include "common/base/refusal.h"
#include "common/decide/admission.h"

namespace gpuresv {

using Options = std::vector<const Option*>;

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
        const auto [known, is_new] = fruitless_.try_emplace({job.demand, job.job->user, job.workspace, job.resting});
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
std::optional<Opening> opening_now(const Pass& pass, const Waiting& job, const Options& options, bool must_be_free,
                                   unsigned ignored = 0, const std::function<bool(const Claim&)>& skip = {});

// How long the GPUs that are idle stay free. Most of a long queue fits no such gap, and needs no search for nodes.
class Gaps {
public:
    explicit Gaps(const Pass& pass) : pass_(pass) {}

    // If not, `opening_now` finds nothing either. Each gap is measured once, so room must not grow meanwhile.
    bool may_hold(const Waiting& job, const Option& option);
    void forget() { gaps_.clear(); }

private:
    const Pass& pass_;
    // By the guaranteed GPUs that may be drawn on, class and GPUs on a node: when each node's gap ends, latest first.
    std::map<std::tuple<const Reservation*, std::string, int>, std::vector<std::pair<Time, NodeIndex>>> gaps_;
};

// As `opening_now` on free GPUs, but it moves bookings that do not open soon.
std::optional<Opening> opening_by_repacking(Pass& pass, const Waiting& job, const Options& options);

// What a lease that starts later must have room for.
Duration planned_length(const Pass& pass, const Waiting& job, const Option& option);

// The first opening that leaves room for the starts already planned and foreseen.
std::optional<Opening> first_opening(const Pass& pass, const Waiting& job, const Options& options);

// Whether other workspaces' guaranteed_gpus alone leave it no room.
bool shut_out_for_good(const Pass& pass, const Waiting& job, const Options& options);

// Whole nodes differ in size, so the price is known only with the opening.
bool is_permitted(const Pass& pass, const Waiting& job, const Opening& opening);

void start_lease(Pass& pass, Waiting& job, const Opening& opening);

} // namespace gpuresv
