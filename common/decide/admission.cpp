#include "common/decide/admission.h"

#include "common/calendar/chain.h"

namespace gpuresv {

Time next_window(const Pass& pass, const Slots& slots) {
    return pass.calendar.next(slots, Claim::window | Claim::floating, pass.now);
}

Duration lease_length(const Pass& pass, const Waiting& job, const Option& option) {
    return option.lease_length(pass.config, job.workspace->max_lease);
}

void take_options(Run& run, const JobRequest& request, bool best_effort) {
    run.best_effort = best_effort;
    run.yields = best_effort || chose_to_overstay(request);
    run.no_overstay = request.no_overstay && !best_effort;
    if (request.signal != 0)
        run.signal_lead = request.signal_lead;
}

void add_admission(Pass& pass, Run& run) {
    Reservation admission{.kind = Reservation::Kind::best_effort,
                          .payer = run.payer,
                          .gpus = run.gpus,
                          .span = {pass.now, run.limit_end},
                          .created = pass.now,
                          .job = run.job};
    run.last = pass.books.add(std::move(admission)).id;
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
    take_options(run, job.request(), job.demand->best_effort);
    return run;
}

const Run& admit(Pass& pass, Waiting& job, const Option& option, const Slots& slots,
                 const std::function<void(Run&)>& cover) {
    const auto& run = pass.add(draft_run(pass, job, option, slots));
    pass.change(run, cover);
    pass.floor.occupy(slots, run.id, run.limit_end);
    auto pinned = pinned_to(job.request(), option.shape, run.placement, pass.cluster());
    // Slurm starts no job whose limit crosses a window. The limit is put back as soon as the job runs.
    if (const Time window = next_window(pass, slots);
        window < never && after(run.limit_end, shortest_stay - 1min) > window)
        pinned.time_limit = std::chrono::floor<std::chrono::minutes>(window - pass.now - (shortest_stay - 1min));
    pass.releases[run.id] = {job.job, std::move(pinned), lease_length(pass, job, option)};
    ++pass.active_tasks[run.job.number];
    ++job.handled;
    return run;
}

void abandon(Pass& pass, const Run& run) {
    if (pass.releases.erase(run.id) > 0)
        pass.floor.vacate(pass.slots(run.placement), run.id);
    pass.change(run, [&](Run& edited) {
        cut_chain(pass, edited, Time{});
        if (edited.best_effort)
            pass.books.forget(edited.last);
        pass.books.forget(edited.id);
    });
}

} // namespace gpuresv
