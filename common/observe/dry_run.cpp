#include "common/observe/dry_run.h"

#include "common/gate/routing.h"

namespace gpuresv {
namespace {

using enum Job::Phase;

void edit_state(Job& job, const std::function<void(JobState&)>& change) {
    auto state = std::make_shared<JobState>(*job.state);
    change(*state);
    job.state = std::move(state);
}

bool holds_whole_nodes(const Observation& seen, const std::string& reservation) {
    return std::any_of(seen.windows.begin(), seen.windows.end(),
                       [&](const Window& window) { return window.name == reservation && window.holds_whole_nodes(); });
}

// Slurm shows the partition's limit for a job that named none, which gpuresv treats more kindly.
void drop_partitions_limit(JobRequest& request, const Cluster& cluster) {
    for (const auto* partition : cluster.managed_partitions(request.partition))
        if (request.time_limit == partition->default_time.value_or(partition->max_time))
            request.time_limit.reset();
}

// A code and its message.
std::pair<std::string, std::string> adjustment(const JobRequest& asked, const JobRequest& allowed) {
    if (allowed.exclude != asked.exclude)
        return {"KeptOffGpuNodes",
                "It asks for no GPU, and would be kept off the GPU nodes on which it could take what is booked."};
    return {"MemoryTiedToCores", "It asks for no GPU, and would get no more memory than goes with its CPUs, which "
                                 "would be raised to cover what it asked for."};
}

} // namespace

DryRun::SimulatedJob DryRun::meet(const Job& real, const Observation& seen, const Snapshot& snapshot,
                                  Submission submission, Time now) const {
    SimulatedJob simulated{
        .job = real, .met = now, .is_array = !real.next_tasks.empty(), .taken_over = !begun_ && real.phase != pending};
    simulated.job.state = nullptr;
    auto& request = submission.request;
    drop_partitions_limit(request, seen.cluster);
    if (holds_whole_nodes(seen, real.slurm_reservation) || (simulated.taken_over && real.phase == finished))
        return simulated;
    if (seen.core_reservation_of(real))
        submission.slurm_reservation.clear();
    const auto is_booked = [&](const Node& node) {
        return std::ranges::any_of(
            fences_, [&](const Fence& fence) { return fence.node == node.name && fence.cores < node.cores; });
    };
    if (const auto allowed = ungated(request, &seen.cluster, is_booked)) {
        if (*allowed != request) {
            simulated.at_submission = Finding::Effect::adjusted;
            std::tie(simulated.code, simulated.message) = adjustment(request, *allowed);
        }
        return simulated;
    }
    JobState state{.request = request, .since = real.submitted};
    if (simulated.taken_over) {
        state.grant = Grant{.attempt = real.attempt, .guarantee = real.ended};
    } else if (const auto answer = check_submission(submission, &snapshot, {}, now); answer.refusal) {
        simulated.at_submission = Finding::Effect::refused;
        simulated.explain(*answer.refusal);
        return simulated;
    } else {
        simulated.job.phase = pending;
        simulated.job.started.reset();
        simulated.job.allocation.clear();
    }
    simulated.job.state = std::make_shared<const JobState>(std::move(state));
    simulated.job.held = true;
    simulated.job.completing = false;
    simulated.job.core_ids.clear();
    if (!seen.core_reservation_of(real))
        simulated.job.slurm_reservation.clear();
    return simulated;
}

void DryRun::mirror(SimulatedJob& simulated, const Job& real) const {
    simulated.in_slurm = true;
    simulated.real_start = real.started;
    if (real.phase == finished)
        simulated.real_end = real.ended;
    auto& job = simulated.job;
    if (!job.state) {
        job = real;
        job.state = nullptr;
        if (simulated.at_submission == Finding::Effect::refused)
            job.allocation.clear();
    }
    job.record = real.record;
    if (job.state && job.started && real.phase == pending)
        simulated.real_wait = slurm_reason_word(real.reason);
    if (!job.state || job.phase != pending)
        return;
    const bool waits = real.phase == pending;
    job.reason = real.reason;
    job.dependency = waits ? real.dependency : "";
    job.not_before = waits ? real.not_before : Time{};
    job.next_tasks = real.next_tasks;
    std::erase_if(job.next_tasks, [&](std::uint32_t task) { return jobs_.contains({job.id.number, task}); });
    // Slurm's own limits would hold it all the same.
    const bool held = waits && (real.held || explain_slurm_reason(slurm_reason_word(real.reason)).is_limit);
    if (const auto hold = held ? Hold::administrator : Hold::none; hold != job.state->hold)
        edit_state(job, [&](JobState& state) { state.hold = hold; });
}

// Once, when it is first seen on its nodes.
void DryRun::judge_cpu_job(SimulatedJob& simulated, const Observation& real) const {
    const auto& job = simulated.job;
    if (job.state || job.allocation.empty() || !job.slurm_reservation.empty() ||
        std::exchange(simulated.shared_a_node, true) || simulated.at_submission)
        return;
    for (const auto& fence : fences_) {
        const auto node = real.cluster.find(fence.node);
        if (!node || !job.core_ids.contains(fence.node) ||
            !fence.span.overlaps({job.started.value_or(never), job.ended}))
            continue;
        int cores = fence.cores;
        for (const auto& other : real.jobs)
            for (const auto& share : other.allocation)
                cores += share.node == fence.node && share.gpus.empty() ? share.cores : 0;
        if (cores <= real.cluster.nodes[*node].cores)
            continue;
        simulated.fenced_out = true;
        simulated.code = "KeptOffPromisedCores";
        simulated.message = "It asks for no GPU, and would have waited or run elsewhere. The cores that it took on " +
                            fence.node + " would have been kept for a booking or for a waiting GPU job.";
    }
}

void DryRun::SimulatedJob::explain(const Reason& reason) {
    code = name_of(reason.code);
    message = printable(reason.detail);
}

bool DryRun::SimulatedJob::is_late() const {
    return real_start && !code.empty() && job.started.value_or(never) > *real_start + same_start;
}

void DryRun::SimulatedJob::advance(Time now) {
    // One that falls so far behind is given up, or a job that gpuresv would never start would wait for ever.
    if (job.phase == pending && real_end && (!real_start || now > std::max(*real_end, met) + same_start))
        job.phase = finished;
    if (job.phase != running)
        return;
    Time end = std::min(job.ended, job.grant()->deadline.value_or(never));
    if (real_end) {
        const Time start = job.started.value_or(now);
        const bool shifted = is_late() || start < real_start.value_or(never);
        end =
            std::min(end, std::max(start, shifted ? start + (*real_end - real_start.value_or(*real_end)) : *real_end));
    }
    if (end <= now) {
        job.phase = finished;
        job.ended = end;
    }
}

std::shared_ptr<const Observation> DryRun::follow(const Observation& real, const Config& config,
                                                  const SubmissionSource& submission_of, Time now) {
    const Snapshot snapshot{config, real.cluster};
    for (auto& [id, simulated] : jobs_)
        simulated.in_slurm = false;
    // Tasks before their array, which leaves them out of those that are still to come.
    for (auto job = real.jobs.rbegin(); job != real.jobs.rend(); ++job) {
        auto found = jobs_.find(job->id);
        if (found == jobs_.end() || found->second.job.attempt != job->attempt)
            found = jobs_.insert_or_assign(job->id, meet(*job, real, snapshot, submission_of(*job), now)).first;
        mirror(found->second, *job);
        judge_cpu_job(found->second, real);
    }
    begun_ = true;

    auto view = std::make_shared<Observation>(Observation{
        .cluster = real.cluster, .all_nodes = real.all_nodes, .silent = real.silent, .windows = real.windows});
    // A task that Slurm has started goes before the rest of its array.
    std::set<std::uint32_t> behind;
    for (const auto& [id, simulated] : jobs_)
        if (id.task && simulated.job.state && simulated.job.phase == pending && simulated.real_start)
            behind.insert(id.number);
    for (auto entry = jobs_.begin(); entry != jobs_.end();) {
        auto& [id, simulated] = *entry;
        const auto array = id.task && !simulated.real_start ? jobs_.find({id.number}) : jobs_.end();
        const bool is_known = simulated.in_slurm || (array != jobs_.end() && array->second.in_slurm);
        if (!is_known && !simulated.real_end)
            simulated.real_end = now;
        if (simulated.job.state)
            simulated.advance(now);
        if (!is_known && (!simulated.job.state || simulated.job.phase == finished)) {
            entry = jobs_.erase(entry);
            continue;
        }
        if (!simulated.is_array || (!simulated.job.next_tasks.empty() && !behind.contains(id.number)))
            view->jobs.push_back(simulated.job);
        ++entry;
    }
    return view;
}

// A task is simulated by itself from when it is released, as Slurm gives it a record.
DryRun::SimulatedJob* DryRun::released(const JobId& id) {
    if (const auto array = jobs_.find({id.number}); !jobs_.contains(id) && array != jobs_.end()) {
        auto& task = jobs_[id] = array->second;
        task.job.id = id;
        task.job.next_tasks.clear();
        task.is_array = false;
    }
    const auto found = jobs_.find(id);
    return found == jobs_.end() ? nullptr : &found->second;
}

bool DryRun::carry_out(const Decisions& decisions, const LedgerCache& ledger, const Memory& memory, Time now) {
    fences_ = decisions.fences;
    bool started = false;
    for (const auto& [id, record, order, user] : decisions.orders) {
        auto* simulated = order.grant ? released(id) : nullptr;
        const auto* run = simulated && simulated->job.state ? ledger.find(order.grant->run) : nullptr;
        if (!run)
            continue;
        auto& job = simulated->job;
        edit_state(job, [&grant = order.grant](JobState& state) { state.grant = grant; });
        if (order.kind == Order::Kind::release) {
            started = true;
            job.phase = running;
            job.started = run->since;
            job.ended = std::min(run->limit_end, now + unlimited_time);
            job.allocation = run->placement;
        }
        if (run->stopping() && run->warning() && !simulated->stopped_after) {
            simulated->stopped_after = now - run->since;
            simulated->explain(run->news().value());
        }
    }
    for (const auto& [id, reason] : memory.reasons.by_job)
        if (const auto found = jobs_.find(id); found != jobs_.end() && found->second.real_start)
            found->second.explain(*reason);
    return started;
}

Finding DryRun::SimulatedJob::finding(Time now) const {
    using enum Finding::Effect;
    Finding found{
        job.id,    job.attempt, job.user, job.submitted, at_submission.value_or(fenced_out ? later : unchanged),
        real_start};
    if (job.state) {
        found.would_start = job.started;
        const Time start = real_start.value_or(now);
        // A simulated job that is ahead may have been stopped at an age which the job never reached.
        if (stopped_after && real_end.value_or(now) - start >= *stopped_after)
            found.effect = stopped;
        else if (is_late() && !stopped_after && now > start + same_start)
            found.effect = later;
        else if (job.started.value_or(never) < start - same_start)
            found.effect = sooner;
    }
    if (found.effect >= adjusted) {
        found.code = code;
        found.message = message;
    } else if (found.effect == sooner) {
        found.code = real_wait.empty() ? "None" : real_wait;
        found.message = "Slurm kept it waiting because " + explain_slurm_reason(found.code).cause + '.';
    }
    return found;
}

std::vector<Finding> DryRun::take_findings(Time now) {
    std::vector<Finding> changed;
    for (auto& [id, simulated] : jobs_) {
        const bool counts = simulated.job.state
                                ? simulated.real_start.has_value()
                                : (simulated.at_submission || simulated.shared_a_node) && !simulated.is_array;
        if (!counts || simulated.taken_over)
            continue;
        if (auto found = simulated.finding(now); std::exchange(simulated.reported, found) != found)
            changed.push_back(std::move(found));
    }
    return changed;
}

} // namespace gpuresv
