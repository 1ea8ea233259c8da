#include "tests/sim/slurm.h"

#include <fmt/core.h>

namespace gpuresv::sim {
namespace {

constexpr Duration requeue_delay = 2min;

// When its node stops it without being told to.
Time own_stop(const Task& task) {
    const auto* grant = task.job.grant();
    return grant && task.script.request.no_overstay ? grant->guarantee.value_or(never) : never;
}

Time next_own_signal(const Task& task, Time now) {
    const auto* grant = task.job.grant();
    return grant && grant->signal_at > now ? grant->signal_at.value_or(never) : never;
}

// The owner updates the waiting job.
void ask_for_more(Task& task) {
    auto& request = task.script.request;
    request.time_min = std::min(request.time_min.value_or(0s) * 2, limit_of(request));
    request.booking.clear();
    request.best_effort = false;
    auto state = *task.state;
    state.request.booking.clear();
    state.stale = true;
    ++state.revision;
    task.set_state(state);
}

Job as_shown(const Task& task) {
    auto job = task.job;
    if (!task.running())
        job.allocation.clear();
    return job;
}

} // namespace

void Slurm::tell(void (Witness::*event)(const Task&), const Task& task) {
    for (auto* witness : witnesses)
        if (task.state)
            (witness->*event)(task);
}

void Slurm::submit(std::uint32_t number, Script script) {
    auto& request = script.request;
    request.gres.per_node =
        fmt::format("gres:gpu:{}{}{}", script.gpu_class, script.gpu_class.empty() ? "" : ":", script.gpus);
    request.min_nodes = request.max_nodes = script.nodes;
    request.cpus_per_node = script.cores;
    request.memory_per_node = script.cores * memory_per_core;
    auto& task = tasks[{number}];
    task.job = {.id = {number},
                .record = number,
                .user = script.user,
                .account = request.account,
                .held = script.gpus > 0,
                .reason = "None",
                .submitted = now,
                .task_throttle = script.throttle,
                .leader = script.leader,
                .may_want_gpus = script.gpus > 0};
    for (int index = 0; index < script.array_size; ++index)
        task.job.next_tasks.push_back(static_cast<std::uint32_t>(index));
    if (script.gpus > 0) {
        task.set_state({.request = request, .since = now});
        named_.insert(script.user);
    }
    task.job.submitter.qos = site.gpu_limits.contains(script.user) ? user_name(script.user) : "";
    task.pinned = request;
    task.script = std::move(script);
}

void Slurm::cancel(std::uint32_t number) {
    for (auto& [id, task] : tasks) {
        if (task.number() != number)
            continue;
        if (task.running())
            end(task, Ending::cancelled, false);
        else
            task.job.phase = Job::Phase::finished;
    }
}

void Slurm::requeue(std::uint32_t number) {
    for (auto& [id, task] : tasks)
        if (task.number() == number && task.running())
            end(task, Ending::interrupted, true);
}

void Slurm::take_out(NodeIndex node, bool drain) {
    if (std::exchange(seen.cluster.nodes[node].up, false))
        seen.cluster.nodes[node].out_since = now;
    for (auto& [id, task] : tasks)
        if (!drain && task.running() && contains(nodes_of(task.job.allocation), seen.cluster.nodes[node].name))
            end(task, Ending::interrupted, true);
}

const Observation& Slurm::observe() {
    named_.clear();
    seen.jobs.clear();
    for (const auto& [id, task] : tasks)
        seen.jobs.push_back(as_shown(task));
    return seen;
}

bool Slurm::observe_part(std::set<Uid> users) {
    users.merge(std::exchange(named_, {}));
    for (const auto& job : seen.jobs)
        if (job.completing || (job.phase == Job::Phase::pending && job.grant()))
            users.insert(job.user);
    std::erase_if(seen.jobs, [&](const Job& job) { return users.contains(job.user); });
    std::map<std::string, int> unexplained_cores;
    for (const auto& job : seen.jobs)
        for (const auto& share : job.allocation)
            unexplained_cores[share.node] -= share.cores;
    for (const auto& [id, task] : tasks) {
        if (users.contains(task.job.user))
            seen.jobs.push_back(as_shown(task));
        else if (task.running())
            for (const auto& share : task.job.allocation)
                unexplained_cores[share.node] += share.cores;
    }
    std::sort(seen.jobs.begin(), seen.jobs.end(), [](const Job& left, const Job& right) { return left.id < right.id; });
    return std::all_of(unexplained_cores.begin(), unexplained_cores.end(),
                       [](const auto& entry) { return entry.second == 0; });
}

bool Slurm::is_seen_as_it_is() const {
    return std::equal(
        seen.jobs.begin(), seen.jobs.end(), tasks.begin(), tasks.end(),
        [](const Job& job, const auto& entry) { return job.id == entry.first && job.phase == entry.second.job.phase; });
}

bool Slurm::is_limited(const Task& task) const {
    const auto limit = site.gpu_limits.find(task.job.user);
    if (limit == site.gpu_limits.end())
        return false;
    int gpus = task.script.gpus * task.script.nodes;
    for (const auto& [id, other] : tasks)
        gpus += other.running() && other.job.user == task.job.user ? other.gpus() : 0;
    return gpus > limit->second;
}

Assessments Slurm::assess() const {
    Assessments assessments;
    std::set<Uid> users_who_run;
    for (const auto& [id, task] : tasks)
        if (task.running())
            users_who_run.insert(task.job.user);
    for (const auto& [id, task] : tasks)
        if (task.waits_for_gpus() && site.cluster.has_priorities)
            assessments[task.job.record] = {.priority = task.script.priority,
                                            .limit = is_limited(task) ? limit_word : "",
                                            .owner_has_running_jobs = users_who_run.contains(task.job.user)};
    return assessments;
}

void Slurm::forget_finished() {
    const auto is_gone = [](const Job& job) { return job.phase == Job::Phase::finished && !job.completing; };
    std::erase_if(tasks, [&](const auto& entry) { return is_gone(entry.second.job); });
    std::erase_if(seen.jobs, is_gone);
}

void Slurm::watch(Task& task) {
    const auto* grant = task.job.grant();
    if (!grant)
        return;
    const bool stop = grant->deadline || own_stop(task) <= now;
    if (task.script.request.signal != 0 && (stop || grant->signal_due || grant->signal_at.value_or(never) <= now) &&
        (task.own_signal == never || task.signal_at != grant->signal_at)) {
        task.own_signal = now;
        task.signal_at = grant->signal_at;
        task.signalled = std::min(task.signalled, now);
        tell(&Witness::signalled, task);
    }
    if (stop && task.stop_began == never) {
        task.stop_began = now;
        task.sigterm = task.own_signal == never ? now : std::max(now, task.own_signal + grant->least_signal_lead());
        task.signalled = std::min(task.signalled, task.sigterm);
        tell(&Witness::stop_began, task);
    }
}

Time Slurm::stop_ends(const Task& task) const {
    return std::min(after(task.signalled, task.script.reaction), after(task.sigterm, site.config.grace));
}

std::vector<const Task*> Slurm::components(const Task& task) const {
    if (task.job.leader == 0)
        return {&task};
    std::vector<const Task*> all;
    for (auto next = tasks.lower_bound({task.job.leader});
         next != tasks.end() && next->second.job.leader == task.job.leader; ++next)
        all.push_back(&next->second);
    return all;
}

void Slurm::end(const Task& task, Ending ending, bool requeue) {
    for (const auto* component : components(task))
        end_component(tasks.at(component->job.id), ending, requeue);
}

void Slurm::end_component(Task& task, Ending ending, bool requeue) {
    for (auto* witness : witnesses)
        witness->ended(task, ending);
    auto& job = task.job;
    if (task.state)
        named_.insert(job.user);
    job.phase = Job::Phase::finished;
    job.ended = now;
    job.core_ids.clear();
    job.completing = site.clean_up > 0s;
    if (job.completing) {
        task.cleaned = now + site.clean_up;
        for (const auto& share : job.allocation)
            seen.completing.insert(share.node);
    }
    if (!requeue || !task.script.requeue || !task.state)
        return;
    job.phase = Job::Phase::pending;
    ++job.attempt;
    job.submitted = now;
    job.not_before = now + requeue_delay;
    job.started.reset();
    if (task.script.learns)
        ask_for_more(task);
}

Time Slurm::next_event() const {
    Time next = never;
    for (const auto& [id, task] : tasks) {
        next = std::min(next, task.cleaned);
        if (task.job.leader != 0 && task.released())
            next = std::min(next, now + backfill_interval - now.time_since_epoch() % backfill_interval);
        if (task.running())
            next = std::min({next, task.started_at() + task.script.work, task.job.ended, stop_ends(task),
                             task.stop_began == never ? own_stop(task) : never, next_own_signal(task, now)});
    }
    for (const auto& window : seen.windows)
        next = std::min(next, window.span.end);
    return next;
}

void Slurm::advance_to(Time time) {
    for (auto* witness : witnesses)
        witness->time_passes(time);
    now = time;
    std::erase_if(seen.windows, [&](const Window& window) { return window.span.end <= now; });
    seen.completing.clear();
    for (auto& [id, task] : tasks) {
        if (task.cleaned <= now) {
            task.cleaned = never;
            task.job.completing = false;
        }
        if (task.job.completing)
            for (const auto& share : task.job.allocation)
                seen.completing.insert(share.node);
        if (!task.running())
            continue;
        if (std::min(task.started_at() + task.script.work, task.job.ended) <= now)
            end(task, Ending::completed, false);
        else if (watch(task); stop_ends(task) <= now)
            apply({id, task.job.record, {.kind = Order::Kind::end, .attempt = task.job.attempt}});
    }
}

void run_events_until(Time end, Slurm& slurm, Policy& policy) {
    for (Time next; (next = std::min(slurm.next_event(), policy.wake_at())) <= end && next < never;) {
        slurm.advance_to(next);
        policy.settle();
    }
}

} // namespace gpuresv::sim
