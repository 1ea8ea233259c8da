// The gated jobs that wait for nothing but a reservation: what they ask for, and the bookings that they may use.
#pragma once

#include "common/decide/dependencies.h"
#include "common/decide/start_failures.h"

#include <unordered_map>

namespace gpuresv {

// Resolves each distinct request once, for as long as a job has it and neither the cluster nor the settings change.
class Demands {
public:
    // Forgets what is outdated, and what the last pass did not ask for.
    void begin_pass(const World& world);

    // The answer stays in its place until the next pass begins.
    const std::variant<Demand, Reason>& of(const JobRequest& request, const Submitter& submitter, const Config& config);

private:
    struct Known {
        JobRequest request;
        Submitter submitter;
        std::variant<Demand, Reason> answer;
        bool asked = true;
    };

    // A copy, because the answers point to its partitions.
    std::shared_ptr<const Cluster> cluster_;
    std::string settings_;
    // By the request's hash.
    std::unordered_multimap<std::size_t, Known> known_;
};

enum class Outcome {
    started,
    // Its booking has room for it, and its nodes are being cleared or it is about to open.
    awaits_nodes,
    // The bookings that open before its own are served first.
    awaits_turn,
    waits,
    needs_lease,
};

// Where a component of a heterogeneous job can start, now or once others have left.
struct Place {
    Option option;
    Slots slots;
    Time from;
    // Null for a lease.
    const Reservation* booking = nullptr;
};

struct Waiting {
    const Job* job;
    const Demand* demand;
    const Person* person;
    const Workspace* workspace;
    // Why Slurm did not start it last time. It may be tried again, but nobody is stopped for a job that a limit holds.
    const StartFailure* failure = nullptr;
    // It is too soon after that to try again.
    bool backing_off = false;
    // One of Slurm's limits holds it, so it gets no lease. It goes on only to stop the overstayers in its booking.
    bool over_limit = false;
    // Why its booking is of no use, for a job that goes on to a lease.
    std::optional<Reason> booking_problem;
    // How many of the record's jobs have been dealt with: one, or several tasks of an array.
    std::size_t handled = 0;
    bool settled = false;
    // The latest opening of a booking that it may try so far.
    Time turn = never;
    // Only for a component. Nobody is stopped for it until every component has a place.
    std::shared_ptr<const Place> place;

    const JobRequest& request() const { return job->state->request; }
    bool limited() const { return failure && failure->is_limit; }
    JobId next_id() const;
    // Does nothing unless the job is a component.
    void take_place(const Option& option, const Slots& slots, Time from, const Reservation* booking = nullptr) {
        if (job->leader != 0)
            place = std::make_shared<Place>(Place{option, slots, from, booking});
    }
};

// Oldest first. It also has Slurm hold the jobs that are not held, and says why the others wait.
std::vector<Waiting> gather_waiting(Pass& pass, Demands& demands, const StartFailures& failures,
                                    DependencyWatch dependencies);

// Its owner's bookings and its team's. A requeued job does not return to one that ends within the lead of its --signal,
// because it may have left on that signal and would get it again at once.
Bookings bookings_open_to(const Pass& pass, const Job& job);
// Those of them that its --reservation names.
Bookings bookings_named_by(const Pass& pass, const Job& job);

} // namespace gpuresv
