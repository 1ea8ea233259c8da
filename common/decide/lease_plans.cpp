#include "common/decide/lease_plans.h"

#include "common/decide/messages.h"

namespace gpuresv {
namespace {

// Whether a job there has been chosen to stop for a booked job, but its stop has not begun.
bool may_yet_be_spared(const Pass& pass, const Allocation& allocation, const Slots& slots) {
    for (const auto& slot : slots)
        for (const auto& occupant : allocation.occupants(slot.node))
            if (const auto* run = pass.ledger.find(occupant.run); run && !run->stopping() && occupant.leaves == Time{})
                return true;
    return false;
}

} // namespace

LeasePlans::LeasePlans(Admission& admission, ProvisionalLeases& provisional, IdleBookings& idle,
                       std::vector<Plan>& plans)
    : admission_(admission), pass_(admission.pass), allocation_(admission.allocation), provisional_(provisional),
      idle_(idle), plans_(plans) {
    for (const auto& plan : std::exchange(plans_, {}))
        for (const auto& slot : pass_.slots(plan.placement))
            pass_.calendar.remove(slot.node, claims::plan, Claim::Unowned{});
}

bool LeasePlans::has_nodes_in_service(const Option& option) {
    const auto if_up = [&](const Slot& slot) { return pass_.in_service(slot.node) ? std::optional(0) : std::nullopt; };
    const auto [known, is_new] = has_nodes_.try_emplace(&option);
    if (is_new)
        known->second = option.need.choose(if_up).has_value();
    return known->second;
}

bool LeasePlans::may_stop_for(const Waiting& job, const Opening& opening) {
    const bool has_victims = cost_of_clearing(pass_, allocation_, opening.slots,
                                              {Cause::Kind::lease, opening.span.start}) != PreemptionCost{};
    return !(has_victims && admission_.limits.has_uncounted_use(*job.job)) && !idle_.may_release_one_now() &&
           is_permitted(pass_, job, opening) && !(has_victims && may_yet_be_spared(pass_, allocation_, opening.slots));
}

std::optional<Reclaim> LeasePlans::reclaim_for(const Waiting& job, const Opening& opening) {
    const Cause cause{Cause::Kind::lease, opening.span.start};
    if (!pass_.timers.reached_or_set(cause.needed - pass_.lead()) || !may_stop_for(job, opening))
        return std::nullopt;
    const auto cost = cost_of_clearing(pass_, allocation_, opening.slots, cause);
    const bool has_victims = cost != PreemptionCost{};
    if (!cost || (!has_victims && !allocation_.has_leaver(opening.slots)))
        return std::nullopt;
    // Nobody is stopped for a lease that a reservation app might refuse.
    if (has_victims && pass_.timers.reached_or_set(cause.needed - pass_.config.grace) &&
        !pass_.backend.has_granted(pass_, lease_request(pass_, job, *opening.option, opening.slots)))
        return Reclaim{cause.needed};
    return admission_.preemption.reclaim(opening.slots, cause);
}

LeasePlan LeasePlans::plan_and_reclaim(const Waiting& job, const Options& options) {
    const auto& first = *options.front();
    if (std::none_of(options.begin(), options.end(), [&](const Option* one) { return has_nodes_in_service(*one); }))
        return {.hopeless = nodes_out_of_service(pass_, job.request(), first, job.demand->selective)};
    if (auto& length = length_[first.shape.gpu_class]; length >= planned_jobs)
        return {.option = &first, .ahead = length++, .planned = false};

    idle_.find_those_in_the_way(allocation_, job, options, plans_.size());
    LeasePlan plan{.opening = first_opening(pass_, allocation_, job, options)};
    if (!plan.opening && shut_out_for_good(pass_, job, options))
        return {.hopeless = never_enough(pass_, first, "guaranteed to other workspaces")};
    if (!pass_.seen.windows.empty())
        plan.but_for_windows = opening_now(pass_, allocation_, job, options, true, claims::windows);
    plan.waits_for_cpu_job = pass_.has_turns && opening_now(pass_, allocation_, job, options, true, claims::turns);
    plan.option = plan.opening ? plan.opening->option : &first;
    plan.ahead = length_[plan.option->shape.gpu_class]++;
    if (!plan.opening)
        return plan;

    const auto& opening = *plan.opening;
    // A job that waits out a window keeps nobody from using the time before it.
    plan.leads = !plan.but_for_windows && led_.insert(plan.option->shape.gpu_class).second;
    pass_.timers.set(opening.span.start);
    const auto reclaimed = job.job->leader == 0 ? reclaim_for(job, opening) : std::nullopt;
    plan.cleared = free_at(reclaimed);
    if (reclaimed && reclaimed->began_stop) {
        provisional_.add(job, opening);
        return plan;
    }
    // What is about to be reclaimed for a job is kept for it, wherever it stands in line.
    const bool binding = plan.leads || (reclaimed && opening.span.start - pass_.config.grace <= pass_.now);
    pass_.calendar.add(opening.slots, binding ? claims::plan : claims::estimate, Claim::Unowned{}, opening.span);
    if (binding)
        plans_.push_back({placement_of(opening.slots, pass_.cluster()), opening.span,
                          pass_.calendar.next(opening.slots, claims::turn, pass_.now) < never});
    return plan;
}

bool LeasePlans::others_are_free(const Option& option) const {
    std::vector<bool> allowed(pass_.cluster().nodes.size());
    option.need.candidates.each([&](const Slot& slot) { allowed[slot.node] = true; });
    const auto& nodes = option.shape.partition->nodes;
    return std::any_of(nodes.begin(), nodes.end(), [&](NodeIndex node) {
        const auto& there = pass_.cluster().nodes[node];
        return !allowed[node] && option.shape.fits(there) && allocation_.can_start({node, option.shape.load_on(there)});
    });
}

Reason LeasePlans::why_waiting(const Waiting& job, const LeasePlan& plan) const {
    if (plan.hopeless)
        return *plan.hopeless;
    const auto& gpu_class = plan.option->shape.gpu_class;
    const auto start = plan.opening ? std::optional(plan.opening->span.start) : std::nullopt;
    if (plan.cleared)
        return waiting_for_reclaim(pass_, plan.cleared);
    if (plan.but_for_windows)
        return waiting_for_maintenance(pass_, plan.but_for_windows->slots, *plan.option, start);
    if (plan.waits_for_cpu_job)
        return cpu_job_first(pass_, start);
    if (plan.planned && job.demand->selective && others_are_free(*plan.option))
        return waiting_for_node(pass_, job.request(), start);
    if (plan.ahead > 0 && !plan.leads)
        return waiting_in_queue(pass_, gpu_class, plan.ahead, start);
    for (const auto& [key, gpus] : admission_.awaited.on_node)
        if (const auto* booking = pass_.ledger.find(key.first);
            booking->gpu_class() == gpu_class && booking->span.start <= pass_.now)
            return booked_jobs_first(pass_, gpu_class, start);
    return no_capacity(pass_, *plan.option, start);
}

} // namespace gpuresv
