#include "common/decide/joint_start.h"

#include "common/decide/messages.h"

namespace gpuresv {

JointStart::JointStart(Admission& admission, BookedJobs& booked, ProvisionalLeases& provisional, LeasePlans& plans,
                       const Components& components)
    : admission_(admission), pass_(admission.pass), booked_(booked), provisional_(provisional), plans_(plans),
      components_(components), last_run_before_(pass_.ledger.counters().run) {
    for (const auto* job : components)
        stop_has_begun_ = stop_has_begun_ || provisional.has(*job) || booked.begun_clearing(*job);
}

Outcome JointStart::try_component(Waiting& job) {
    Names taken;
    for (const auto* other : components_)
        for (const auto& slot : other->place ? other->place->slots : Slots{})
            taken.push_back(pass_.cluster().nodes[slot.node].name);
    if (!admission_.keep_apart(job, taken))
        return Outcome::waits;
    const auto confirmed = provisional_.confirm(job);
    return confirmed ? *confirmed : booked_.try_bookings(job);
}

bool JointStart::find_place(Waiting& job, const Options& options) {
    const auto opening = first_opening(pass_, admission_.allocation, job, options);
    if (!opening || !pass_.timers.reached_or_set(opening->span.start - pass_.lead()))
        return false;
    job.take_place(*opening->option, opening->slots, opening->span.start);
    // The later components must be paid for on top of this one.
    provisional_.add(job, *opening);
    return true;
}

Opening JointStart::opening_of(const Waiting& job, Time start) const {
    const auto& place = *job.place;
    return {&place.option, place.slots, {start, start + planned_length(pass_, job, place.option)}};
}

bool JointStart::lease_fits(const Waiting& job, Time start) const {
    const auto opening = opening_of(job, start);
    const auto view = lease_view(pass_, job.workspace->name, opening.option->shape.gpu_class);
    // All that is only planned or foreseen was weighed when the stop began.
    return pass_.calendar.fits(opening.slots, opening.span,
                               stop_has_begun_
                                   ? view.without(claims::too_slow_for_lease).skipping(claims::plan, Claim::Unowned{})
                                   : view.with(claims::estimate));
}

// Nothing if some component could not start once they are clear. Those of bookings come first.
std::optional<std::vector<Room>> JointStart::rooms_from(Time needed) {
    const Time start = start_if_cleared_for(needed);
    const Time started = start + start_allowance + backfill_allowance;
    std::vector<Room> rooms;
    for (const auto* job : components_) {
        const auto& [option, slots, from, booking] = *job->place;
        if (job->limited() ||
            !(booking
                  ? started < booking->span.end && started + shortest_stay <= next_window(pass_, slots)
                  : lease_fits(*job, start) && (stop_has_begun_ || plans_.may_stop_for(*job, opening_of(*job, start)))))
            return std::nullopt;
        rooms.insert(booking ? rooms.begin() : rooms.end(),
                     {slots, {booking ? Cause::Kind::booking : Cause::Kind::lease, needed}});
    }
    return rooms;
}

// It asks for every lease, and not only for the first that is missing.
bool JointStart::is_granted() {
    return std::count_if(components_.begin(), components_.end(), [&](const Waiting* job) {
               const auto& place = *job->place;
               return !place.booking &&
                      !pass_.backend.has_granted(pass_, lease_request(pass_, *job, place.option, place.slots));
           }) == 0;
}

void JointStart::keep_places(Time start) {
    for (const auto* job : components_) {
        if (const auto* booking = job->place->booking)
            booked_.note_clearing(*job, *booking, job->place->slots);
        else
            provisional_.add(*job, opening_of(*job, start));
    }
}

bool JointStart::wait() {
    for (auto id = last_run_before_ + 1; id <= pass_.ledger.counters().run; ++id)
        admission_.abandon(*pass_.ledger.find(RunId{id}));
    Time needed = pass_.now;
    for (const auto* job : components_) {
        provisional_.withdraw(*job);
        needed = job->place ? std::max(needed, job->place->from) : never;
    }
    const auto rooms = needed < never ? rooms_from(needed) : std::nullopt;
    if (!rooms)
        return false;
    bool has_victims = false;
    bool has_leavers = false;
    for (const auto& [slots, cause] : *rooms) {
        has_victims = has_victims || cost_of_clearing(pass_, admission_.allocation, slots, cause) != PreemptionCost{};
        has_leavers = has_leavers || admission_.allocation.has_leaver(slots);
    }
    const bool is_booked = rooms->front().cause.kind == Cause::Kind::booking;
    if (!has_victims && !has_leavers && !is_booked && !stop_has_begun_)
        return false;
    // Nobody is stopped for a lease that a reservation app might refuse.
    if (has_victims && pass_.timers.reached_or_set(needed - pass_.config.grace) && !is_granted())
        return false;
    const auto reclaimed = admission_.preemption.reclaim(*rooms);
    if (reclaimed || is_booked)
        for (const auto* job : components_)
            pass_.reasons.explain(*job->job, waiting_for_reclaim(pass_, free_at(reclaimed)));
    if (!reclaimed || !(has_victims ? reclaimed->began_stop : stop_has_begun_))
        return false;
    pass_.timers.set(reclaimed->free);
    keep_places(has_victims ? start_if_cleared_for(needed) : needed);
    return true;
}

} // namespace gpuresv
