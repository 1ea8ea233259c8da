#include "common/observe/shadow.h"

#include "common/gate/routing.h"
#include "common/reasons/slurm_reasons.h"

namespace gpuresv {
namespace {

using enum Job::Phase;

void edit_state(Job& job, const std::function<void(JobState&)>& change) {
    auto state = std::make_shared<JobState>(*job.state);
    change(*state);
    job.state = std::move(state);
}

bool holds_whole_nodes(const Observation& seen, const std::string& reservation) {
    return std::any_of(seen.windows.begin(), seen.windows.end(), [&](const Window& window) {
        return window.name == reservation &&
               std::all_of(window.nodes.begin(), window.nodes.end(), [](const auto& node) { return node.second == 0; });
    });
}

// Slurm shows the partition's limit for a job that named none, which gpuresv treats more kindly.
void drop_partitions_limit(JobRequest& request, const Cluster& cluster) {
    for (const auto* partition : cluster.managed_partitions(request.partition))
        if (request.time_limit == partition->default_time.value_or(partition->max_time))
            request.time_limit.reset();
}

std::string adjustment(const JobRequest& asked, const JobRequest& allowed) {
    return allowed.exclude != asked.exclude
               ? "KeptOffGpuNodes: It asks for no GPU, and would run only on nodes that have none."
               : "MemoryTiedToCores: It asks for no GPU, and would get no more memory than goes with its CPUs, which "
                 "would be raised to cover what it asked for.";
}

} // namespace

Shadow::Double Shadow::meet(const Job& real, const Observation& seen, const Snapshot& snapshot, Submission submission,
                            Time now) const {
    Double twin{
        .job = real, .met = now, .is_array = !real.next_tasks.empty(), .taken_over = !begun_ && real.phase != pending};
    twin.job.state = nullptr;
    auto& request = submission.request;
    drop_partitions_limit(request, seen.cluster);
    if (holds_whole_nodes(seen, real.slurm_reservation) || (twin.taken_over && real.phase == finished))
        return twin;
    if (const auto allowed = ungated(request, &seen.cluster)) {
        if (*allowed != request) {
            twin.at_submission = Finding::Effect::adjusted;
            twin.line = adjustment(request, *allowed);
        }
        return twin;
    }
    JobState state{.request = request, .since = real.submitted};
    if (twin.taken_over) {
        state.grant = Grant{.attempt = real.attempt, .guarantee = real.ended};
    } else if (const auto answer = check_submission(submission, &snapshot, {}, now); !answer.accepted) {
        twin.at_submission = Finding::Effect::refused;
        twin.line = answer.text;
        return twin;
    } else {
        twin.job.phase = pending;
        twin.job.started.reset();
        twin.job.allocation.clear();
    }
    twin.job.state = std::make_shared<const JobState>(std::move(state));
    twin.job.held = true;
    twin.job.completing = false;
    twin.job.core_ids.clear();
    twin.job.slurm_reservation.clear();
    return twin;
}

void Shadow::mirror(Double& twin, const Job& real) const {
    twin.in_slurm = true;
    twin.real_start = real.started;
    if (real.phase == finished)
        twin.real_end = real.ended;
    auto& job = twin.job;
    if (!job.state) {
        job = real;
        job.state = nullptr;
        if (twin.at_submission == Finding::Effect::refused)
            job.allocation.clear();
    }
    job.record = real.record;
    if (!job.state || job.phase != pending)
        return;
    const bool waits = real.phase == pending;
    job.reason = real.reason;
    job.dependency = waits ? real.dependency : "";
    job.not_before = waits ? real.not_before : Time{};
    job.next_tasks = real.next_tasks;
    std::erase_if(job.next_tasks, [&](std::uint32_t task) { return doubles_.contains({job.id.number, task}); });
    // Slurm's own limits would hold it all the same.
    const bool held = waits && (real.held || explain_slurm_reason(slurm_reason_word(real.reason)).is_limit);
    if (const auto hold = held ? Hold::administrator : Hold::none; hold != job.state->hold)
        edit_state(job, [&](JobState& state) { state.hold = hold; });
}

bool Shadow::Double::is_late() const {
    return real_start && !line.empty() && job.started.value_or(never) > *real_start + same_start;
}

void Shadow::Double::advance(Time now) {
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

std::shared_ptr<const Observation> Shadow::follow(const Observation& real, const Config& config,
                                                  const SubmissionSource& submission_of, Time now) {
    const Snapshot snapshot{config, real.cluster};
    for (auto& [id, twin] : doubles_)
        twin.in_slurm = false;
    // Tasks before their array, which leaves them out of those that are still to come.
    for (auto job = real.jobs.rbegin(); job != real.jobs.rend(); ++job) {
        auto found = doubles_.find(job->id);
        if (found == doubles_.end() || found->second.job.attempt != job->attempt)
            found = doubles_.insert_or_assign(job->id, meet(*job, real, snapshot, submission_of(*job), now)).first;
        mirror(found->second, *job);
    }
    begun_ = true;

    auto view = std::make_shared<Observation>(Observation{
        .cluster = real.cluster, .all_nodes = real.all_nodes, .silent = real.silent, .windows = real.windows});
    // A task that Slurm has started goes before the rest of its array.
    std::set<std::uint32_t> behind;
    for (const auto& [id, twin] : doubles_)
        if (id.task && twin.job.state && twin.job.phase == pending && twin.real_start)
            behind.insert(id.number);
    for (auto entry = doubles_.begin(); entry != doubles_.end();) {
        auto& [id, twin] = *entry;
        const auto array = id.task && !twin.real_start ? doubles_.find({id.number}) : doubles_.end();
        const bool is_known = twin.in_slurm || (array != doubles_.end() && array->second.in_slurm);
        if (!is_known && !twin.real_end)
            twin.real_end = now;
        if (twin.job.state)
            twin.advance(now);
        if (!is_known && (!twin.job.state || twin.job.phase == finished)) {
            entry = doubles_.erase(entry);
            continue;
        }
        if (!twin.is_array || (!twin.job.next_tasks.empty() && !behind.contains(id.number)))
            view->jobs.push_back(twin.job);
        ++entry;
    }
    return view;
}

// A task gets a double of its own as it is released, as Slurm gives it a record.
Shadow::Double* Shadow::released(const JobId& id) {
    if (const auto array = doubles_.find({id.number}); !doubles_.contains(id) && array != doubles_.end()) {
        auto& task = doubles_[id] = array->second;
        task.job.id = id;
        task.job.next_tasks.clear();
        task.is_array = false;
    }
    const auto found = doubles_.find(id);
    return found == doubles_.end() ? nullptr : &found->second;
}

bool Shadow::carry_out(const Decisions& decisions, const Books& books, const Memory& memory, Time now) {
    bool started = false;
    for (const auto& [id, record, order, user] : decisions.orders) {
        auto* twin = order.grant ? released(id) : nullptr;
        const auto* run = twin && twin->job.state ? books.find(order.grant->run) : nullptr;
        if (!run)
            continue;
        auto& job = twin->job;
        edit_state(job, [&grant = order.grant](JobState& state) { state.grant = grant; });
        if (order.kind == Order::Kind::release) {
            started = true;
            job.phase = running;
            job.started = run->since;
            job.ended = std::min(run->limit_end, now + unlimited_time);
            job.allocation = run->placement;
        }
        if (run->deadline && run->warning && !twin->stopped_after) {
            twin->stopped_after = now - run->since;
            twin->line = run->warning->message;
        }
    }
    for (const auto& [id, reason] : memory.verdicts)
        if (const auto found = doubles_.find(id); found != doubles_.end() && found->second.real_start)
            found->second.line = reason->line();
    return started;
}

Finding Shadow::Double::finding(Time now) const {
    using enum Finding::Effect;
    Finding found{job.id, job.attempt, job.user, job.submitted, at_submission.value_or(unchanged), real_start};
    if (job.state) {
        found.would_start = job.started;
        const Time start = real_start.value_or(now);
        // A double that is ahead may have been stopped at an age which the job never reached.
        if (stopped_after && real_end.value_or(now) - start >= *stopped_after)
            found.effect = stopped;
        else if (is_late() && !stopped_after && now > start + same_start)
            found.effect = later;
        else if (job.started.value_or(never) < start - same_start)
            found.effect = sooner;
    }
    if (found.effect >= adjusted) {
        found.code = cut(line, ':').first;
        found.message = trim(cut(line, ':').second);
    }
    return found;
}

std::vector<Finding> Shadow::take_findings(Time now) {
    std::vector<Finding> changed;
    for (auto& [id, twin] : doubles_) {
        const bool counts = twin.job.state ? twin.real_start.has_value() : twin.at_submission && !twin.is_array;
        if (!counts || twin.taken_over)
            continue;
        if (auto found = twin.finding(now); std::exchange(twin.reported, found) != found)
            changed.push_back(std::move(found));
    }
    return changed;
}

} // namespace gpuresv
