// Carries out orders as job_submit_gpuresv does, and starts jobs as Slurm's scheduler does.
#include "tests/sim/slurm.h"

namespace gpuresv::sim {

std::optional<OrderEffect> Task::take(const Order& order) {
    const RecordStatus status{.attempt = job.attempt,
                              .pending = job.phase == Job::Phase::pending,
                              .running = running(),
                              .completing = job.completing,
                              .held = job.held,
                              .submitted = job.submitted};
    auto effect = state ? effect_of(order, status, *state) : std::nullopt;
    if (effect)
        set_state(effect->state.value());
    return effect;
}

void Task::unpin() {
    // Slurm's record has no place for a booking's name, so the state alone says whether the job still has one.
    script.request.booking = state->request.booking;
    state->request = script.request;
    state->pinned = 0;
}

Task* Slurm::split_off(const JobId& id) {
    const auto array = tasks.find({id.number});
    if (array == tasks.end() || !id.task || std::erase(array->second.job.next_tasks, *id.task) == 0)
        return nullptr;
    auto& task = tasks[id] = array->second;
    task.set_state(*task.state);
    task.job.id = id;
    task.job.record = ++last_task_record_;
    if (std::exchange(task.job.next_tasks, {}).empty())
        tasks.erase(array);
    return &task;
}

bool Slurm::apply(const JobOrder& addressed) {
    const auto& order = addressed.order;
    for (const auto& other : order.others)
        apply({{other.record, {}}, other.record, order.to(other)});
    const auto found = tasks.find(addressed.job);
    auto* task = found == tasks.end() ? split_off(addressed.job) : &found->second;
    const auto effect = task ? task->take(order) : std::nullopt;
    if (!effect)
        return false;
    auto& job = task->job;
    job.held = order.kind != Order::Kind::release;
    switch (order.kind) {
    case Order::Kind::gate:
        if (effect->rest)
            job.not_before = job.submitted + *effect->rest;
        if (!job.completing)
            task->unpin();
        break;
    case Order::Kind::explain:
        job.reason = order.reason;
        job.expected_start = order.expected_start.value_or(Time{});
        break;
    case Order::Kind::release:
        task->pinned = order.pinned.value();
        task->state->pinned = Pin::nodelist;
        task->released_at = now;
        job.reason = "None";
        tell(&Witness::granted, *task);
        break;
    case Order::Kind::update:
        tell(&Witness::granted, *task);
        watch(*task);
        break;
    case Order::Kind::end:
        end(*task, Ending::stopped, effect->requeue);
        break;
    case Order::Kind::dismiss:
    case Order::Kind::assess:
        throw std::logic_error("the simulated plugin always enforces, and so dismisses no job");
    }
    return true;
}

Placement Slurm::wanted_by(const Task& task) const {
    Placement placement;
    for (const auto& node : seen.cluster.nodes) {
        if (!contains(split(task.pinned.nodelist.text, ','), node.name))
            continue;
        const Load load{.gpus = {task.pinned.exclusive ? total_of(node.gpus) : task.script.gpus},
                        .cores = task.pinned.exclusive ? node.cores : task.script.cores,
                        .memory = task.script.cores * memory_per_core};
        placement.push_back(node.share_of(load));
    }
    return placement;
}

Load Slurm::in_use(const Node& node) const {
    Load load;
    for (const auto& [id, task] : tasks)
        for (const auto& share : task.job.allocation)
            if (task.running() && share.node == node.name)
                load += node.load_of(share);
    return load;
}

bool Slurm::can_start(const Share& share, Duration limit) const {
    const auto& node = this->node(share.node);
    const auto blocks = [&](const Window& window) {
        return window.span.overlaps({now, now + limit}) && contains(window.nodes, std::pair{node.name, 0});
    };
    return node.up && !seen.completing.contains(node.name) &&
           node.load_of(share).fits(node.capacity() - in_use(node)) &&
           std::none_of(seen.windows.begin(), seen.windows.end(), blocks);
}

// A fence takes the first cores of its node.
std::vector<int> Slurm::unfenced_cores(const Node& node, Duration limit) const {
    int fenced = 0;
    for (const auto& fence : seen.fences)
        if (fence.node == node.name && fence.span.overlaps({now, now + limit}))
            fenced = std::max(fenced, fence.cores);
    std::vector<int> cores;
    for (int core = node.cores - 1; core >= fenced; --core)
        cores.push_back(core);
    for (const auto& [id, task] : tasks)
        if (const auto taken = task.job.core_ids.find(node.name); taken != task.job.core_ids.end())
            std::erase_if(cores, [&](int core) { return contains(taken->second, core); });
    return cores;
}

bool Slurm::awaits_backfill(const Task& task) const {
    return task.job.leader != 0 && (now.time_since_epoch() % backfill_interval != 0s || task.released_at == now);
}

// The components of a heterogeneous job start together, and only on different nodes.
bool Slurm::start_released(const Task& task) {
    const auto all = components(task);
    Names taken;
    for (const auto* component : all) {
        if (!component->released() || awaits_backfill(*component))
            return false;
        tasks.at(component->job.id).job.reason = is_limited(*component) ? limit_word : "Resources";
        if (is_limited(*component))
            return false;
        for (const auto& share : wanted_by(*component)) {
            if (contains(taken, share.node) || !can_start(share, limit_of(component->pinned)))
                return false;
            taken.push_back(share.node);
        }
    }
    for (const auto* component : all)
        start(tasks.at(component->job.id), wanted_by(*component));
    return true;
}

bool Slurm::start_ungated(Task& task) {
    const auto count = task.script.cores;
    for (const auto& node : seen.cluster.nodes) {
        const Share share{.node = node.name, .cores = count, .memory = count * memory_per_core};
        if (auto cores = unfenced_cores(node, limit_of(task.pinned));
            std::ssize(cores) >= count && can_start(share, limit_of(task.pinned))) {
            cores.resize(static_cast<std::size_t>(count));
            task.job.core_ids[node.name] = std::move(cores);
            start(task, {share});
            return true;
        }
    }
    return false;
}

void Slurm::start(Task& task, Placement allocation) {
    task.job.phase = Job::Phase::running;
    task.job.reason = "None";
    task.job.started = now;
    // A limit that was cut for a window is put back at launch, by the node.
    task.job.ended = now + limit_of(task.script.request);
    task.job.allocation = std::move(allocation);
    task.signalled = task.own_signal = task.stop_began = task.sigterm = never;
    tell(&Witness::started, task);
    watch(task);
}

bool Slurm::schedule() {
    bool any = false;
    bool blocked = false;
    for (auto& [id, task] : tasks) {
        any = (task.released() && start_released(task)) || any;
        blocked = blocked || (task.released() && !is_limited(task));
    }
    // Their guard puts released jobs first, and the scheduler stops at the first job that it cannot start.
    if (blocked)
        return any;
    for (auto& [id, task] : tasks)
        any = (!task.state && task.job.phase == Job::Phase::pending && start_ungated(task)) || any;
    return any;
}

} // namespace gpuresv::sim
