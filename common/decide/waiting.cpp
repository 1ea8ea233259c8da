#include "common/decide/waiting.h"

#include "common/decide/dependencies.h"
#include "common/decide/obstacles.h"
#include "common/decide/requeued.h"
#include "common/decide/stages.h"
#include "common/decide/wait_messages.h"
#include "common/reasons/slurm_reasons.h"
#include "common/request/matching.h"
#include "common/rules/rules.h"

namespace gpuresv {
namespace {

// A job that Slurm failed to start for a passing cause keeps its place, but not so long that GPUs idle for it.
constexpr Duration longest_rest_in_place = 8s;

// Slurm's own word for what the job waits for, or "" if it is nothing of Slurm's.
std::string slurm_wait(Pass& pass, const Job& job) {
    if (job.state->hold == Hold::owner && is_held_after_failed_launch(job.reason))
        return job.reason;
    if (job.state->hold != Hold::none)
        return job.state->hold == Hold::owner ? "JobHeldUser" : "JobHeldAdmin";
    if (!job.dependency.empty())
        return dependency_failed(job.dependency) ? "DependencyNeverSatisfied" : "Dependency";
    return pass.due(job.not_before) ? "" : "BeginTime";
}

bool needs_gating(const Job& job) {
    const auto& state = *job.state;
    // The plugin keeps a requeued job's old grant until Slurm has cleaned up, to shorten Slurm's delay then.
    if (job.completing)
        return !job.held;
    return state.stale || !job.held || state.grant || state.pinned != 0;
}

void gate(Pass& pass, const Job& job) {
    const bool drop_booking = has_outlived_its_booking(pass, job);
    if (drop_booking)
        pass.verdicts.note(job, goes_on_with_a_lease(job));
    pass.order(job, {.kind = Order::Kind::gate, .revision = job.state->revision, .drop_booking = drop_booking});
}

Submitter submitter_of(const Pass& pass, const Job& job) {
    auto submitter = job.submitter;
    // Left out where no partition asks, so that different users' jobs can share one answer.
    const auto& partitions = pass.cluster().partitions;
    if (std::any_of(partitions.begin(), partitions.end(), [](const Partition& one) { return !one.groups.empty(); }))
        submitter.groups = pass.people(job.user).groups;
    return submitter;
}

std::optional<Waiting> as_waiting(Pass& pass, const Job& job) {
    const auto& request = job.state->request;
    const auto& resolved = pass.memory.demands.of(request, submitter_of(pass, job), pass.config);
    if (const auto* reason = std::get_if<Reason>(&resolved)) {
        pass.verdicts.explain(job, *reason);
        return std::nullopt;
    }
    const auto& person = pass.people(job.user);
    const auto workspace = pass.config.workspace_of(request.account);
    if (const auto refusal = check_membership(person, workspace, pass.config)) {
        pass.verdicts.explain(job, why_refused(pass, job, *refusal));
        return std::nullopt;
    }
    Waiting waiting{&job, &std::get<Demand>(resolved), &person, pass.workspace(workspace), obstacle_of(pass, job)};
    if (const auto word = waiting.demand->blocked; !word.empty()) {
        pass.verdicts.explain(job, blocked_by_slurm(std::string(word)));
        return std::nullopt;
    }
    if (waiting.demand->best_effort_ignored)
        pass.verdicts.note(job, best_effort_is_off());
    waiting.resting = waiting.obstacle && !pass.due(waiting.obstacle->since + waiting.obstacle->backoff);
    if (waiting.resting) {
        pass.verdicts.explain(job, waiting.obstacle->reason);
        if (waiting.limited() || waiting.obstacle->backoff > longest_rest_in_place)
            return std::nullopt;
    }
    return waiting;
}

// Slurm starts the components of a heterogeneous job only together.
void drop_incomplete_gangs(Pass& pass, std::vector<Waiting>& waiting) {
    std::map<std::uint32_t, int> missing;
    for (const auto& job : pass.seen.jobs)
        if (job.leader != 0 && job.state && job.phase == Job::Phase::pending && !pass.run_of(job.id))
            ++missing[job.leader];
    for (const auto& job : waiting)
        --missing[job.job->leader];
    std::erase_if(waiting, [&](const Waiting& job) {
        if (job.job->leader == 0 || missing[job.job->leader] == 0)
            return false;
        pass.verdicts.explain(*job.job, waits_for_components());
        return true;
    });
}

} // namespace

JobId Waiting::next_id() const {
    return job->next_tasks.empty() ? job->id : JobId{job->id.number, job->next_tasks[handled]};
}

bool has_next(Pass& pass, Waiting& job) {
    if (job.settled || job.handled >= std::max<std::size_t>(1, job.job->next_tasks.size()))
        return false;
    if (job.job->task_throttle == 0 || pass.active_tasks[job.job->id.number] < job.job->task_throttle)
        return true;
    pass.verdicts.explain_as_slurm(*job.job, "JobArrayTaskLimit");
    job.settled = true;
    return false;
}

std::vector<Waiting> gather_waiting(Pass& pass) {
    for (const auto& [id, run] : pass.books.runs())
        ++pass.active_tasks[run.job.number];
    DependencyWatch dependencies(pass);
    std::vector<Waiting> waiting;
    waiting.reserve(pass.seen.jobs.size());
    for (const auto& job : pass.seen.jobs) {
        if (job.phase != Job::Phase::pending || !job.state || pass.run_of(job.id))
            continue;
        if (needs_gating(job) || dependencies.may_have_changed(job))
            gate(pass, job);
        else if (job.completing)
            continue;
        else if (const auto word = slurm_wait(pass, job); !word.empty())
            pass.verdicts.explain_as_slurm(job, word);
        else if (auto found = as_waiting(pass, job))
            waiting.push_back(std::move(*found));
    }
    drop_incomplete_gangs(pass, waiting);
    const auto is_older = [](const Waiting& left, const Waiting& right) {
        return left.job->state->since < right.job->state->since;
    };
    if (!std::is_sorted(waiting.begin(), waiting.end(), is_older))
        std::stable_sort(waiting.begin(), waiting.end(), is_older);
    return waiting;
}

} // namespace gpuresv
