#include "common/decide/booked_jobs.h"

#include "common/calendar/moving.h"
#include "common/decide/messages.h"
#include "common/decide/stages.h"
#include "common/policy/node_preference.h"

namespace gpuresv {

void protect_clearings(Schedule& schedule, const Clearings& clearings) {
    for (const auto& [job, clearing] : clearings) {
        schedule.being_cleared.insert(clearing.booking);
        const auto* booking = schedule.ledger.find(clearing.booking);
        if (!booking)
            continue;
        // A job may take more cores and memory than its booking has. No other booking may move onto those meanwhile.
        auto slots = schedule.slots(clearing.nodes);
        for (auto& [node, load, tenant] : slots)
            load = load.beyond(
                booking_load(schedule.cluster().nodes[node], booking->gpu_class(), load.gpu_total(), booking->shape));
        schedule.calendar.add(slots, claims::plan, booking->id, booking->span.from(schedule.now));
    }
}

void BookedJobs::note_clearing(const Waiting& job, const Reservation& booking, const Slots& stopped_on) {
    clearings_[job.next_id()] = {booking.id, placement_of(stopped_on, pass_.cluster())};
}

Clearings BookedJobs::new_clearings() const {
    auto begun = clearings_;
    std::erase_if(begun, [&](const auto& entry) {
        return earlier_.contains(entry.first) && !earlier_.at(entry.first).nodes.empty();
    });
    return begun;
}

const Clearing* BookedJobs::begun_clearing(const Waiting& job) const {
    const auto found = earlier_.find(job.next_id());
    return found == earlier_.end() || found->second.nodes.empty() ? nullptr : &found->second;
}

// One job, and one booking that is open or opens within the warning lead.
class BookedJobs::Start {
public:
    Start(BookedJobs& all, Waiting& job, const Reservation& booking)
        : all_(all), admission_(all.admission_), pass_(all.pass_), allocation_(admission_.allocation), job_(job),
          booking_(booking), cause_{Cause::Kind::booking, std::max(pass_.now, booking.span.start)} {}

    // Nothing if the booking has no room for the job.
    std::optional<Outcome> attempt() {
        for (const auto& option : job_.demand->options) {
            if (!suits(option, booking_) || !has_spare_gpus(option))
                continue;
            auto slots = nodes_within(option);
            if (!slots || (!is_free(*slots) && !were_cleared(*slots)))
                if (const auto free = migrate_to_free_nodes(option, slots.has_value()))
                    slots = free;
            if (slots && (is_free(*slots) || were_cleared(*slots) || outlasts_a_stop(*slots)) &&
                payable(option, *slots)) {
                job_.take_place(option, *slots, cause_.needed, &booking_);
                return is_open() && is_free(*slots) && !job_.backing_off ? start(option, *slots)
                                                                         : await(option, *slots);
            }
        }
        return std::nullopt;
    }

private:
    bool is_open() const { return cause_.needed == pass_.now; }

    bool is_free(const Slots& slots) const {
        return std::all_of(slots.begin(), slots.end(), [&](const Slot& slot) { return allocation_.can_start(slot); });
    }

    // Whoever is stopped for the job must not be stopped in vain, so it waits for those nodes.
    bool were_cleared(const Slots& slots) const {
        const auto* clearing = all_.begun_clearing(job_);
        return clearing && std::all_of(slots.begin(), slots.end(), [&](const Slot& slot) {
                   return gpus_on(clearing->nodes, pass_.cluster().nodes[slot.node].name) > 0;
               });
    }

    bool outlasts_a_stop(const Slots& slots) const {
        const Time free = std::max(cause_.needed, pass_.now + pass_.config.grace);
        return free < booking_.span.end && free + start_allowance + shortest_stay <= next_window(pass_, slots);
    }

    int spare_on(NodeIndex node) const {
        const auto awaited = admission_.awaited.on_node.find({booking_.id, node});
        return gpus_on(booking_.placement, pass_.cluster().nodes[node].name) -
               pass_.used(booking_, node, {cause_.needed, never}).gpu_total() -
               (awaited == admission_.awaited.on_node.end() ? 0 : awaited->second);
    }

    bool has_spare_gpus(const Option& option) const {
        int spare = 0;
        for (const auto& slot : pass_.slots(booking_.placement))
            spare += spare_on(slot.node);
        const int gpus = gpus_asked(option);
        return gpus <= spare &&
               within_per_user_limit(pass_, admission_.awaited, booking_, job_.job->user, gpus, cause_.needed);
    }

    // Cores and memory beyond the booking's are allowed where nothing else is promised them.
    bool calendar_allows(const Option& option, const Slot& slot) const {
        const Time window = next_window(pass_, {slot});
        const auto stay =
            Interval{cause_.needed, after(cause_.needed, option.limit)}.until(booking_.span.end).until(window);
        const auto share =
            booking_load(pass_.cluster().nodes[slot.node], booking_.gpu_class(), slot.load.gpu_total(), booking_.shape);
        // A planned lease may count on GPUs that are booked, so it cannot keep a job from the booking's own share.
        const View others{slot.load.fits(share) ? claims::firm : claims::firm_or_planned};
        return window >= cause_.needed + shortest_stay && pass_.calendar.fits(slot, stay, others.skipping(booking_.id));
    }

    std::optional<Slots> nodes_within(const Option& option) const {
        return option.need.choose([&](const Slot& slot) -> std::optional<BookingRank> {
            // Where Slurm may spread the GPUs unevenly, the load is the most that a node could get.
            const int gpus = option.shape.whole_nodes ? slot.load.gpu_total() : gpus_asked(option) / option.shape.nodes;
            if (gpus_on(booking_.placement, pass_.cluster().nodes[slot.node].name) == 0 || gpus > spare_on(slot.node) ||
                !calendar_allows(option, slot))
                return std::nullopt;
            return rank_in_booking(were_cleared({slot}), allocation_.can_start(slot),
                                   cost_of_clearing(pass_, allocation_, {slot}, cause_), spare_on(slot.node));
        });
    }

    // If free GPUs can serve, nobody is stopped. A booking on nodes that the job cannot use moves even to busy ones.
    std::optional<Slots> migrate_to_free_nodes(const Option& option, bool has_nodes) {
        const auto first_awaited = admission_.awaited.on_node.lower_bound({booking_.id, 0});
        const bool others_count_on_it =
            first_awaited != admission_.awaited.on_node.end() && first_awaited->first.first == booking_.id;
        if (others_count_on_it || (has_nodes && !pass_.timers.reached_or_set(cause_.needed - pass_.config.grace)))
            return std::nullopt;
        const auto placing = placement_request(pass_, booking_);
        const auto slots = option.need.choose([&](const Slot& slot) -> std::optional<std::pair<bool, int>> {
            const bool free = allocation_.can_start(slot);
            if (((has_nodes || pass_.being_cleared.contains(booking_.id)) && !free) || !calendar_allows(option, slot))
                return std::nullopt;
            return rank_for_moving_booking(free,
                                           pass_.calendar.room(slot.node, placing.span, placing.view).gpu_total());
        });
        return slots && migrate(pass_, booking_, *slots, cause_.needed) ? slots : std::nullopt;
    }

    // Only guaranteed GPUs are paid for by use.
    bool payable(const Option& option, const Slots& slots) const {
        if (!booking_.is_quota())
            return true;
        const auto run = draft_run(pass_, job_, option, slots);
        return pool_can_pay(pass_, run, usable_span(pass_, run, booking_, cause_.needed));
    }

    Outcome start(const Option& option, const Slots& slots) {
        const auto& run = admission_.admit(job_, option, slots, [&](Run& added) {
            link_to(pass_, added, booking_, usable_span(pass_, added, booking_, pass_.now));
        });
        grow_guarantee(pass_, admission_.awaited, run);
        const Time until = pass_.now + lease_length(pass_, job_, option);
        // Where the lease for the rest cannot be had, the job starts anyway and its event says so.
        if (job_.request().booking.empty() && !run.preemptable_from && run.guarantee < run.runtime_end &&
            run.guarantee < until && !check_follow_on(pass_, run, *job_.person, until))
            pass_.change(run, [&](Run& edited) {
                append_lease(pass_, edited, draft_lease(pass_, edited, {edited.guarantee, until}));
            });
        admission_.preemption.stop_if_bound_to(run);
        return Outcome::started;
    }

    void reclaim(const Slots& slots) {
        const bool has_victims = cost_of_clearing(pass_, allocation_, slots, cause_) != PreemptionCost{};
        const auto reclaimed = job_.limited() ? std::nullopt : admission_.preemption.reclaim(slots, cause_);
        if (reclaimed && pass_.timers.reached_or_set(cause_.needed - pass_.config.grace) &&
            (pass_.being_cleared.contains(booking_.id) || allocation_.has_leaver(slots)))
            all_.note_clearing(job_, booking_,
                               (has_victims ? reclaimed->began_stop : were_cleared(slots)) ? slots : Slots{});
        if (is_open() && has_victims)
            pass_.backend.explain_delayed_stop(pass_, *job_.job);
        if (is_open() && !job_.limited())
            pass_.reasons.explain(*job_.job, waiting_for_reclaim(pass_, free_at(reclaimed)));
    }

    Outcome await(const Option& option, const Slots& slots) {
        if (!is_open() || job_.limited())
            pass_.reasons.explain(*job_.job, is_open() ? job_.failure->reason : waiting_for_booking(pass_, booking_));
        if (!job_.place)
            reclaim(slots);
        for (const auto& slot : slots)
            admission_.awaited.on_node[{booking_.id, slot.node}] +=
                std::min(slot.load.gpu_total(), spare_on(slot.node));
        admission_.awaited.by_user[{booking_.id, job_.job->user}] += gpus_asked(option);
        admission_.count_task(job_);
        ++job_.handled;
        return Outcome::awaits_nodes;
    }

    BookedJobs& all_;
    Admission& admission_;
    Pass& pass_;
    const Allocation& allocation_;
    Waiting& job_;
    const Reservation& booking_;
    Cause cause_;
};

Reason BookedJobs::why_no_room(const Waiting& job, const Reservation& booking, bool may_lease) const {
    const auto slots = pass_.slots(booking.placement);
    if (const Time window = next_window(pass_, slots);
        window < pass_.now + pass_.config.grace + start_allowance + shortest_stay)
        return waiting_for_maintenance(pass_, slots, job.demand->options.front());
    if (pass_.has_runs(booking) ||
        admission_.awaited.by_user.lower_bound({booking.id, Uid{}}) !=
            admission_.awaited.by_user.lower_bound({ReservationId{format_as(booking.id) + 1}, Uid{}}))
        return booking_full(pass_, booking, job.job->user, may_lease);
    if (booking.degraded(pass_.now))
        return booking_degraded(booking);
    if (booking.span.end <= pass_.now + pass_.config.grace)
        return booking_ends_first(booking, may_lease);
    return job.demand->selective ? booking_elsewhere(booking, job.request()) : booking_lacks_cores(booking, may_lease);
}

Outcome BookedJobs::try_bookings(Waiting& job) {
    const auto& request = job.request();
    const bool named = !request.booking.empty();
    const bool may_lease = !named && pass_.config.leases;
    const auto all = [&] { return bookings_open_to(pass_, *job.job); };
    const auto [known, is_new] = matches_.try_emplace({job.demand, job.job->user, job.job->attempt > 0});
    if (is_new)
        known->second = matching_bookings(all(), {request, *job.demand, job.job->user, job.workspace->name},
                                          pass_.config, pass_.now);
    auto matches = known->second;
    pass_.timers.set(matches.next_in_reach);
    job.booking_problem = matches.problem;
    if (const auto* clearing = begun_clearing(job))
        std::stable_partition(matches.usable.begin(), matches.usable.end(),
                              [&](const Reservation* booking) { return booking->id == clearing->booking; });
    for (const auto* booking : matches.usable) {
        const bool open = pass_.timers.reached_or_set(booking->span.start);
        if (open)
            in_demand_.insert(booking->id);
        if (pass_.timers.reached_or_set(booking->span.start - pass_.lead())) {
            if (booking->span.start > job.turn) {
                job.turn = booking->span.start;
                return Outcome::awaits_turn;
            }
            if (const auto outcome = Start(*this, job, *booking).attempt())
                return *outcome;
        }
        if (!open) {
            pass_.reasons.explain(*job.job, waiting_for_booking(pass_, *booking));
            return Outcome::waits;
        }
        // Where a lease can be had, it is no news that the guaranteed GPUs are in use.
        const bool is_news = !booking->is_quota() || (!may_lease && pass_.has_runs(*booking));
        if (is_news && (!job.booking_problem || job.booking_problem->code == Code::ReservationTooSmall))
            job.booking_problem = why_no_room(job, *booking, may_lease);
    }
    if ((!named || matches.usable.empty()) && !pass_.backend.knows_bookings_of(pass_, *job.job))
        return Outcome::waits;
    if (may_lease)
        return Outcome::needs_lease;
    pass_.reasons.explain(*job.job, job.booking_problem ? *job.booking_problem
                                                        : leases_are_off(all(), job.workspace->name, pass_.zone(),
                                                                         matches.next_in_reach < never));
    return Outcome::waits;
}

void BookedJobs::admit_all(std::vector<Waiting>& waiting) {
    const auto is_cleared_for = [&](const Waiting& job) {
        const auto& tasks = job.job->next_tasks;
        return earlier_.contains(job.job->id) || std::any_of(tasks.begin(), tasks.end(), [&](std::uint32_t task) {
                   return earlier_.contains({job.job->id.number, task});
               });
    };
    // What is free now goes to the booking that opens first. Within it, a job keeps what is being cleared for it.
    std::set<std::tuple<Time, bool, Waiting*>> later;
    const auto serve = [&](Waiting& job) {
        auto outcome = Outcome::started;
        while ((outcome == Outcome::started || outcome == Outcome::awaits_nodes) && admission_.has_next(job))
            outcome = try_bookings(job);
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
        job.turn = pass_.now;
        serve(job);
    }
    while (!later.empty())
        serve(*std::get<Waiting*>(later.extract(later.begin()).value()));
}

} // namespace gpuresv
