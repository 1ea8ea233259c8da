#include "common/decide/admission.h"

#include "common/decide/messages.h"

namespace gpuresv {

Time next_window(const Pass& pass, const Slots& slots) { return pass.calendar.next(slots, claims::windows, pass.now); }

Duration lease_length(const Pass& pass, const Waiting& job, const Option& option) {
    return option.lease_length(pass.config, pass.cluster().longest_lease(job.workspace->max_lease));
}

void take_options(Run& run, const JobRequest& request, bool best_effort) {
    run.best_effort = best_effort;
    run.yields = best_effort || chose_to_overstay(request);
    run.no_overstay = request.no_overstay && !best_effort && !run.preemptable_from;
    if (request.signal != 0)
        run.signal_lead = request.signal_lead;
}

void add_admission(Pass& pass, Run& run) {
    Reservation admission{.details = BestEffort{{run.job}},
                          .payer = run.payer,
                          .gpus = run.gpus,
                          .span = {pass.now, run.limit_end},
                          .created = pass.now};
    run.last = pass.ledger.add(std::move(admission)).id;
}

Run draft_run(const Pass& pass, const Waiting& job, const Option& option, const Slots& slots) {
    Run run{.job = job.next_id(),
            .attempt = job.job->attempt,
            .leader = job.job->leader,
            .since = pass.now,
            .limit_end = after(pass.now, option.limit),
            .runtime_end = pass.now + option.runtime,
            .placement = placement_of(slots, pass.cluster()),
            .payer = {job.workspace->name, job.job->user, job.person->name},
            .guarantee = pass.now};
    run.gpus = option.shape.whole_nodes ? gpus_of(run.placement) : option.shape.total;
    run.exclusive_user = option.tenant.kind == Tenant::Kind::exclusive_job;
    run.preempts = option.tenant.preemption.preempts;
    if (option.tenant.preemption.preemptable != 0)
        run.preemptable_from = after(pass.now, option.exempt_time);
    take_options(run, job.request(), job.demand->best_effort);
    return run;
}

void drop_unstarted(Pass& pass, const Run& run) {
    pass.change(run, [&](Run& edited) {
        cut_chain(pass, edited, Time{});
        if (edited.best_effort)
            pass.ledger.forget(edited.last);
        pass.ledger.forget(edited.id);
    });
}

Admission::Admission(Pass& in_pass, Allocation& of_nodes, Preemption& stops)
    : pass(in_pass), allocation(of_nodes), preemption(stops), limits(in_pass) {
    for (const auto& [id, run] : pass.ledger.runs())
        ++active_tasks_[run.job.number];
}

bool Admission::has_next(Waiting& job) {
    if (job.settled || job.handled >= std::max<std::size_t>(1, job.job->next_tasks.size()))
        return false;
    if (job.job->task_throttle == 0 || active_tasks_[job.job->id.number] < job.job->task_throttle)
        return true;
    pass.reasons.explain_as_slurm(*job.job, "JobArrayTaskLimit");
    job.settled = true;
    return false;
}

bool Admission::waits_for_owners_job(const Waiting& job) {
    const bool waits = limits.could_spoil_stops(job.job->user, job.next_id());
    if (waits)
        pass.reasons.explain(*job.job, owners_job_goes_first());
    return waits;
}

bool Admission::keep_apart(Waiting& job, Names awaited_nodes) {
    if (job.job->leader == 0)
        return true;
    auto taken = std::move(awaited_nodes);
    for (const auto& [id, run] : pass.ledger.runs())
        if (run.leader == job.job->leader)
            for (const auto& share : run.placement)
                taken.push_back(share.node);
    auto demand = *job.demand;
    for (auto& option : demand.options)
        option.need.keep_only([&](const Slot& slot) { return !contains(taken, pass.cluster().nodes[slot.node].name); });
    std::erase_if(demand.options, [](const Option& option) { return !option.need.any(); });
    if (std::all_of(demand.options.begin(), demand.options.end(), std::mem_fn(&Option::only_in_booking))) {
        pass.reasons.explain(*job.job, shares_its_only_nodes());
        return false;
    }
    job.demand = &keep(std::move(demand));
    return true;
}

const Run& Admission::admit(Waiting& job, const Option& option, const Slots& slots,
                            const std::function<void(Run&)>& cover) {
    const auto& run = pass.add(draft_run(pass, job, option, slots));
    pass.change(run, cover);
    allocation.occupy(pass.slots(run), run.id, run.limit_end);
    auto pinned = pinned_to(job.request(), option.shape, run.placement, pass.cluster());
    // Slurm starts no job whose limit crosses a window. The limit is put back as soon as the job runs.
    const Duration until_start = shortest_stay - 1min + (run.leader != 0 ? backfill_allowance : 0s);
    if (const Time window = next_window(pass, slots); window < never && after(run.limit_end, until_start) > window)
        pinned.time_limit = std::max(1min, std::chrono::floor<std::chrono::minutes>(window - pass.now - until_start));
    releases_[run.id] = {job.job, std::move(pinned), lease_length(pass, job, option)};
    count_task(job);
    limits.count(*job.job, run.job);
    ++job.handled;
    return run;
}

void Admission::abandon(const Run& run) {
    releases_.erase(run.id);
    allocation.vacate(pass.slots(run.placement), run.id);
    drop_unstarted(pass, run);
}

} // namespace gpuresv
