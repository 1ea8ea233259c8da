#include "common/app/stopping.h"
#include "common/app/waits.h"
#include "common/calendar/bringing.h"
#include "common/calendar/chain.h"
#include "common/decide/admission.h"
#include "common/decide/reclaim.h"
#include "common/decide/requeued.h"
#include "common/decide/stages.h"
#include "common/decide/victims.h"
#include "common/decide/wait_messages.h"
#include "common/request/matching.h"

namespace gpuresv {
namespace {

// Null unless a stop has begun for the job's next task.
const Clearing* begun_clearing(const Pass& pass, const Waiting& job) {
    const auto found = pass.clearings.find(job.next_id());
    return found == pass.clearings.end() || found->second.nodes.empty() ? nullptr : &found->second;
}

// One job, and one booking that is open or opens within the warning lead.
class BookedStart {
public:
    BookedStart(Pass& pass, Waiting& job, const Reservation& booking)
        : pass_(pass), job_(job),
          booking_(booking), cause_{Cause::Kind::booking, std::max(pass.now, booking.span.start)} {}

    // Nothing if the booking has no room for the job.
    std::optional<Outcome> attempt() {
        for (const auto& option : job_.demand->options) {
            if (!suits(option, booking_) || !has_spare_gpus(option))
                continue;
            auto slots = nodes_within(option);
            if (!slots || (!is_free(*slots) && !were_cleared(*slots)))
                if (const auto free = bring_to_free_nodes(option, slots.has_value()))
                    slots = free;
            if (slots && (is_free(*slots) || were_cleared(*slots) || outlasts_a_stop(*slots)) &&
                payable(option, *slots))
                return is_open() && is_free(*slots) && !job_.resting ? start(option, *slots) : await(option, *slots);
        }
        return std::nullopt;
    }

private:
    bool is_open() const { return cause_.needed == pass_.now; }

    bool is_free(const Slots& slots) const {
        return std::all_of(slots.begin(), slots.end(), [&](const Slot& slot) { return pass_.floor.can_start(slot); });
    }

    // Whoever is stopped for the job must not be stopped in vain, so it waits for those nodes.
    bool were_cleared(const Slots& slots) const {
        const auto* clearing = begun_clearing(pass_, job_);
        return clearing && std::all_of(slots.begin(), slots.end(), [&](const Slot& slot) {
                   return gpus_on(clearing->nodes, pass_.cluster().nodes[slot.node].name) > 0;
               });
    }

    bool outlasts_a_stop(const Slots& slots) const {
        const Time free = std::max(cause_.needed, pass_.now + pass_.config.grace);
        return free < booking_.span.end && free + start_allowance + shortest_stay <= next_window(pass_, slots);
    }

    int spare_on(NodeIndex node) const {
        const auto awaited = pass_.awaited_on_node.find({booking_.id, node});
        return gpus_on(booking_.placement, pass_.cluster().nodes[node].name) -
               pass_.used(booking_, node, {cause_.needed, never}).gpu_total() -
               (awaited == pass_.awaited_on_node.end() ? 0 : awaited->second);
    }

    bool has_spare_gpus(const Option& option) const {
        int spare = 0;
        for (const auto& slot : pass_.slots(booking_.placement))
            spare += spare_on(slot.node);
        const int gpus = gpus_asked(option);
        return gpus <= spare && within_per_user_limit(pass_, booking_, job_.job->user, gpus, cause_.needed);
    }

    // Cores and memory beyond the booking's are allowed where nothing else is promised them.
    bool calendar_allows(const Option& option, const Slot& slot) const {
        const Time window = next_window(pass_, {slot});
        const auto stay =
            Interval{cause_.needed, after(cause_.needed, option.limit)}.until(booking_.span.end).until(window);
        const auto share =
            booking_load(pass_.cluster().nodes[slot.node], booking_.gpu_class(), slot.load.gpu_total(), booking_.shape);
        // A planned lease may count on GPUs that are booked, so it cannot keep a job from the booking's own share.
        const View others{slot.load.fits(share) ? firm_claims : firm_claims | Claim::plan};
        return window >= cause_.needed + shortest_stay &&
               pass_.calendar.fits(slot, stay, others.skipping(Claim::booking | Claim::plan, format_as(booking_.id)));
    }

    std::optional<Slots> nodes_within(const Option& option) const {
        return option.need.choose([&](const Slot& slot) -> std::optional<std::tuple<bool, bool, Harm, int>> {
            // Where Slurm may spread the GPUs unevenly, the load is the most that a node could get.
            const int gpus = option.shape.whole_nodes ? slot.load.gpu_total() : gpus_asked(option) / option.shape.nodes;
            if (gpus_on(booking_.placement, pass_.cluster().nodes[slot.node].name) == 0 || gpus > spare_on(slot.node) ||
                !calendar_allows(option, slot))
                return std::nullopt;
            const auto victims = victims_for(pass_, slot, cause_);
            return std::tuple{!victims || !were_cleared({slot}), !pass_.floor.can_start(slot),
                              victims ? victims->harm : Harm{{INT64_MAX}}, spare_on(slot.node)};
        });
    }

    // If free GPUs can serve, nobody is stopped. A booking on nodes that the job cannot use moves even to busy ones.
    std::optional<Slots> bring_to_free_nodes(const Option& option, bool has_nodes) {
        const auto first_awaited = pass_.awaited_on_node.lower_bound({booking_.id, 0});
        const bool others_count_on_it =
            first_awaited != pass_.awaited_on_node.end() && first_awaited->first.first == booking_.id;
        if (others_count_on_it || (has_nodes && !pass_.due(cause_.needed - pass_.config.grace)))
            return std::nullopt;
        const auto wish = wish_of(pass_, booking_);
        const auto slots = option.need.choose([&](const Slot& slot) -> std::optional<std::pair<bool, int>> {
            const bool free = pass_.floor.can_start(slot);
            if (((has_nodes || pass_.being_cleared.contains(booking_.id)) && !free) || !calendar_allows(option, slot))
                return std::nullopt;
            return std::pair{!free, -pass_.calendar.room(slot.node, wish.span, wish.view).gpu_total()};
        });
        return slots && bring(pass_, booking_, *slots, cause_.needed) ? slots : std::nullopt;
    }

    // Only guaranteed GPUs are paid for by use.
    bool payable(const Option& option, const Slots& slots) const {
        if (!booking_.standing)
            return true;
        const auto run = draft_run(pass_, job_, option, slots);
        return pool_can_pay(pass_, run, usable_span(pass_, run, booking_, cause_.needed));
    }

    Outcome start(const Option& option, const Slots& slots) {
        const auto& run = admit(pass_, job_, option, slots, [&](Run& added) {
            link_to(pass_, added, booking_, usable_span(pass_, added, booking_, pass_.now));
        });
        grow_guarantee(pass_, run);
        const Time until = pass_.now + lease_length(pass_, job_, option);
        // Where the lease for the rest cannot be had, the job starts anyway and its event says so.
        if (job_.request().booking.empty() && run.guarantee < run.runtime_end && run.guarantee < until &&
            !check_follow_on(pass_, run, *job_.person, until))
            pass_.change(run, [&](Run& edited) {
                append_lease(pass_, edited, draft_lease(pass_, edited, {edited.guarantee, until}));
            });
        stop_if_bound_to(pass_, run);
        return Outcome::started;
    }

    Outcome await(const Option& option, const Slots& slots) {
        const bool has_victims = harm_of_clearing(pass_, slots, cause_) != Harm{};
        const auto reclaimed = job_.limited() ? std::nullopt : reclaim(pass_, slots, cause_);
        if (reclaimed && pass_.due(cause_.needed - pass_.config.grace) &&
            (pass_.being_cleared.contains(booking_.id) || pass_.floor.has_leaver(slots))) {
            const bool begun = has_victims ? reclaimed->began_stop : were_cleared(slots);
            pass_.memory.clearings[job_.next_id()] = {booking_.id,
                                                      begun ? placement_of(slots, pass_.cluster()) : Placement{}};
        }
        for (const auto& slot : slots)
            pass_.awaited_on_node[{booking_.id, slot.node}] += std::min(slot.load.gpu_total(), spare_on(slot.node));
        pass_.awaited_by_user[{booking_.id, job_.job->user}] += gpus_asked(option);
        if (const auto& poll = pass_.memory.app.poll_wanted;
            is_open() && has_victims && (poll || app::is_out_for(pass_, cause_)))
            app::await_answer(pass_, *job_.job, poll.value_or(pass_.now));
        pass_.verdicts.explain(*job_.job, !is_open()       ? waiting_for_booking(pass_, booking_)
                                          : job_.limited() ? job_.obstacle->reason
                                                           : waiting_for_reclaim(pass_, free_at(reclaimed)));
        ++pass_.active_tasks[job_.job->id.number];
        ++job_.handled;
        return Outcome::awaits_nodes;
    }

    Pass& pass_;
    Waiting& job_;
    const Reservation& booking_;
    Cause cause_;
};

Reason why_no_room(Pass& pass, const Waiting& job, const Reservation& booking, bool may_lease) {
    const auto slots = pass.slots(booking.placement);
    if (const Time window = next_window(pass, slots);
        window < pass.now + pass.config.grace + start_allowance + shortest_stay)
        return waiting_for_maintenance(pass, slots, job.demand->options.front());
    if (pass.has_runs(booking) ||
        pass.awaited_by_user.lower_bound({booking.id, Uid{}}) !=
            pass.awaited_by_user.lower_bound({ReservationId{format_as(booking.id) + 1}, Uid{}}))
        return booking_full(pass, booking, job.job->user, may_lease);
    if (booking.degraded(pass.now))
        return booking_degraded(booking);
    if (booking.span.end <= pass.now + pass.config.grace)
        return booking_ends_first(booking, may_lease);
    return job.demand->selective ? booking_elsewhere(booking, job.request()) : booking_lacks_cores(booking, may_lease);
}

} // namespace

Outcome try_bookings(Pass& pass, Waiting& job) {
    const auto& request = job.request();
    const bool named = !request.booking.empty();
    const bool may_lease = !named && pass.config.leases;
    const auto all = [&] { return bookings_open_to(pass, *job.job); };
    const auto [known, is_new] = pass.matches.try_emplace({job.demand, job.job->user, job.job->attempt > 0});
    if (is_new)
        known->second =
            matching_bookings(all(), {request, *job.demand, job.job->user, job.workspace->name}, pass.config, pass.now);
    auto matches = known->second;
    pass.due(matches.next_in_reach);
    job.booking_problem = matches.problem;
    if (const auto* clearing = begun_clearing(pass, job))
        std::stable_partition(matches.usable.begin(), matches.usable.end(),
                              [&](const Reservation* booking) { return booking->id == clearing->booking; });
    for (const auto* booking : matches.usable) {
        const bool open = pass.due(booking->span.start);
        if (open)
            pass.awaited.insert(booking->id);
        if (pass.due(booking->span.start - pass.lead())) {
            if (booking->span.start > job.turn) {
                job.turn = booking->span.start;
                return Outcome::awaits_turn;
            }
            if (const auto outcome = BookedStart(pass, job, *booking).attempt())
                return *outcome;
        }
        if (!open) {
            pass.verdicts.explain(*job.job, waiting_for_booking(pass, *booking));
            return Outcome::waits;
        }
        // Where a lease can be had, it is no news that the guaranteed GPUs are in use.
        const bool is_news = !booking->standing || (!may_lease && pass.has_runs(*booking));
        if (is_news && (!job.booking_problem || job.booking_problem->code == Code::ReservationTooSmall))
            job.booking_problem = why_no_room(pass, job, *booking, may_lease);
    }
    if ((!named || matches.usable.empty()) && !app::knows_bookings_of(pass, job))
        return Outcome::waits;
    if (may_lease)
        return Outcome::needs_lease;
    pass.verdicts.explain(*job.job, job.booking_problem ? *job.booking_problem
                                                        : leases_are_off(all(), job.workspace->name, pass.zone(),
                                                                         matches.next_in_reach < never));
    return Outcome::waits;
}

void admit_booked_jobs(Pass& pass, std::vector<Waiting>& waiting) {
    const auto is_cleared_for = [&](const Waiting& job) {
        const auto& tasks = job.job->next_tasks;
        return pass.clearings.contains(job.job->id) || std::any_of(tasks.begin(), tasks.end(), [&](std::uint32_t task) {
                   return pass.clearings.contains({job.job->id.number, task});
               });
    };
    // What is free now goes to the booking that opens first. Within it, a job keeps what is being cleared for it.
    std::set<std::tuple<Time, bool, Waiting*>> later;
    const auto serve = [&](Waiting& job) {
        auto outcome = Outcome::started;
        while ((outcome == Outcome::started || outcome == Outcome::awaits_nodes) && has_next(pass, job))
            outcome = try_bookings(pass, job);
        job.settled = job.settled || outcome == Outcome::waits;
        if (outcome == Outcome::awaits_turn)
            later.emplace(job.turn, !is_cleared_for(job), &job);
    };
    std::vector<std::reference_wrapper<Waiting>> in_order(waiting.begin(), waiting.end());
    std::stable_partition(in_order.begin(), in_order.end(), is_cleared_for);
    for (Waiting& job : in_order) {
        // The components of a heterogeneous job are admitted together, in the queue.
        if (job.demand->best_effort || job.job->leader != 0)
            continue;
        job.turn = pass.now;
        serve(job);
    }
    while (!later.empty())
        serve(*std::get<Waiting*>(later.extract(later.begin()).value()));
}

} // namespace gpuresv
