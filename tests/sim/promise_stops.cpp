// Promises 1 and 3: when a job may be stopped, and what for.
#include "tests/sim/promises.h"

#include <fmt/core.h>

namespace gpuresv::sim {
namespace {

bool is_on(const Task& task, const Names& nodes) {
    return std::any_of(nodes.begin(), nodes.end(),
                       [&](const std::string& node) { return gpus_on(task.job.allocation, node) > 0; });
}

// A heterogeneous job is named by its first component.
bool is_victim(const Task& task, const JobId& victim) {
    return task.job.id == victim || task.job.leader == victim.number;
}

bool agreed_to_yield(const JobRequest& request) {
    return request.time_min || !request.booking.empty() || request.best_effort;
}

} // namespace

void Promises::note_grant(const Task& task) {
    const auto& grant = *task.job.grant();
    auto& attempt = attempts_[task.job.id];
    const Time guarantee = grant.guarantee.value_or(Time{});
    require(Promise::guarantee, guarantee >= attempt.guarantee, [&] {
        return fmt::format("the guarantee of job {} shrank from {} to {}", task.job.id.text(),
                           utc_text(attempt.guarantee), utc_text(guarantee));
    });
    attempt.guarantee = guarantee;
    attempt.evicted = attempt.evicted && guarantee <= slurm_.now;
    // The grant that begins a stop is no warning of it.
    if (grant.deadline)
        return;
    if (!grant.warning)
        attempt.noticed = never;
    else if (attempt.noticed == never)
        attempt.noticed = slurm_.now + (task.running() ? config_.notice : 0s);
}

void Promises::extended(const JobId& job, Time until) { attempts_.at(job).guarantee = until; }

// Cancelling or handing over its own booking may end a job's guarantee where that booking began to carry it.
void Promises::lose_booking(ReservationId id) {
    const auto& booking = bookings_.at(id);
    for (const auto& [job, task] : slurm_.tasks) {
        const auto* grant = task.job.grant();
        if (!grant || task.job.phase == Job::Phase::finished || !booking.serves(task))
            continue;
        auto& attempt = attempts_[job];
        // A component can still be in its booking when the guarantee of its heterogeneous job has ended.
        if (grant->reservation == id && (task.job.leader != 0 ? booking.span.end : attempt.guarantee) > slurm_.now) {
            attempt.guarantee = std::min(attempt.guarantee, slurm_.now);
            attempt.evicted = true;
        } else if (grant->reservation != id) {
            // It would have entered the booking as that opened, or as its present reservation ended.
            const auto present = bookings_.find(grant->reservation);
            const Time enters = present == bookings_.end() ? booking.span.start : present->second.span.end;
            if (std::max(enters, booking.span.start) < booking.span.end)
                attempt.guarantee = std::min(attempt.guarantee, std::max({slurm_.now, enters, booking.span.start}));
        }
        // A heterogeneous job's guarantee is the shortest of its components'.
        for (const auto* component : slurm_.components(task))
            if (auto& guarantee = attempts_[component->job.id].guarantee; guarantee > attempt.guarantee)
                guarantee = attempt.guarantee;
    }
}

void Promises::signalled(const Task& task) {
    require(Promise::guarantee,
            slurm_.now + whole_lead(task.script.request, config_) >= attempts_[task.job.id].guarantee,
            [&] { return fmt::format("job {} got its own signal earlier than it asked", task.job.id.text()); });
}

bool Promises::is_under_window(const Task& task) const {
    for (const auto& window : slurm_.seen.windows)
        for (const auto& [node, cores] : window.nodes)
            if (window.span.start <= slurm_.now + config_.grace && is_on(task, {node}))
                return true;
    return false;
}

// Whether the headroom would be short if the victim ran on.
bool Promises::serves_headroom(const Debt& debt, const std::string& gpu_class, int gpus) const {
    int free = 0;
    for (const auto& node : slurm_.seen.cluster.nodes)
        free += node.up ? count_of(node.gpus, gpu_class) : 0;
    const int headroom = divide_up(free * config_.headroom_percent, 100);
    for (const auto& [id, task] : slurm_.tasks)
        if (!is_victim(task, debt.victim) && (task.running() || task.released()))
            for (const auto& share : task.running() ? task.job.allocation : slurm_.wanted_by(task))
                free -= slurm_.node(share.node).up ? count_of(share.gpus, gpu_class) : 0;
    return headroom > 0 && free - gpus < headroom;
}

bool Promises::serves_headroom(const Debt& debt) const {
    const auto gpus = gpus_of(debt.held);
    return std::any_of(gpus.begin(), gpus.end(),
                       [&](const auto& one) { return serves_headroom(debt, one.gpu_class, one.count); });
}

bool Promises::has_open_booking(const Task& task) const {
    return std::any_of(bookings_.begin(), bookings_.end(), [&](const auto& entry) {
        return entry.second.serves(task) && entry.second.span.start <= slurm_.now + config_.grace;
    });
}

// The nodes that have its class, and enough GPUs of it.
Names Promises::nodes_for(const Script& script) const {
    Names nodes;
    for (const auto& node : slurm_.seen.cluster.nodes)
        if ((script.gpu_class.empty() ? total_of(node.gpus) : count_of(node.gpus, script.gpu_class)) >= script.gpus)
            nodes.push_back(node.name);
    return nodes;
}

// What the own signals of the jobs on the nodes can add to a stop that was not foreseen.
Duration Promises::longest_least_lead(const Names& nodes) const {
    Duration longest{};
    for (const auto& [id, task] : slurm_.tasks)
        if (task.running() && is_on(task, nodes))
            longest = std::max(longest, least_lead(task.script.request, config_));
    return longest;
}

void Promises::forgive_stops(const Names& nodes) {
    std::erase_if(debts_, [&](const Debt& debt) {
        return std::any_of(nodes.begin(), nodes.end(), [&](const auto& node) { return contains(debt.needed, node); });
    });
}

void Promises::job_cancelled(std::uint32_t number) {
    std::erase_if(debts_, [&](const Debt& debt) { return debt.waiting.contains(number); });
}

void Promises::nodes_freed(const Names& nodes) {
    for (auto& debt : debts_)
        debt.nodes.insert(debt.nodes.end(), nodes.begin(), nodes.end());
}

void Promises::stop_began(const Task& task) {
    const auto& request = task.script.request;
    const auto& attempt = attempts_[task.job.id];
    require(Promise::guarantee, slurm_.now >= attempt.guarantee,
            [&] { return fmt::format("job {} was stopped inside its guarantee", task.job.id.text()); });
    require(Promise::stop, request.signal == 0 || after(task.own_signal, least_lead(request, config_)) <= task.sigterm,
            [&] { return fmt::format("job {} had too little time after its own signal", task.job.id.text()); });
    // It asked for this stop, or has lost its booking.
    const auto components = slurm_.components(task);
    const auto is_evicted = [&](const Task* one) { return attempts_[one->job.id].evicted; };
    if ((request.no_overstay && !request.best_effort) || std::any_of(components.begin(), components.end(), is_evicted))
        return;
    require(Promise::stop, request.best_effort || attempt.noticed <= slurm_.now,
            [&] { return fmt::format("job {} was stopped without its notice", task.job.id.text()); });
    // The components of a heterogeneous job end together, so a cause on the nodes of one serves for all.
    Placement allocation;
    for (const auto* component : components) {
        if (is_under_window(*component))
            return;
        allocation.insert(allocation.end(), component->job.allocation.begin(), component->job.allocation.end());
    }
    const auto nodes = nodes_of(allocation);
    Debt debt{.victim = components.front()->job.id, .held = allocation, .nodes = nodes, .needed = nodes};
    Duration backfill{};
    for (const auto& [id, other] : slurm_.tasks) {
        if (!other.waits_for_gpus() || !(agreed_to_yield(request) || has_open_booking(other)))
            continue;
        if (!touches(allocation, nodes_for(other.script)))
            continue;
        debt.waiting.insert(other.number());
        if (other.job.leader != 0)
            backfill = backfill_interval;
        if (other.script.nodes > 1 || other.job.leader != 0)
            for (const auto* component : slurm_.components(other))
                for (const auto& node : nodes_for(component->script))
                    debt.needed.push_back(node);
    }
    // On another node, the waiting job may follow right on a guarantee, and so be late by a second grace.
    debt.due = slurm_.now + longest_least_lead(debt.needed) + config_.grace * 2 + backfill + slurm_.site.clean_up * 3;
    // A daemon that died in this pass cannot follow the stop up.
    if (outage_excuses_until_ < never && !serves_headroom(debt))
        debts_.push_back(std::move(debt));
}

// A booking that moves onto the cleared GPUs frees its own for the waiting job.
void Promises::booking_moved(const Placement& from, const Placement& to) {
    for (auto& debt : debts_)
        if (std::any_of(to.begin(), to.end(), [&](const Share& share) { return contains(debt.nodes, share.node); }))
            for (const auto& share : from)
                debt.nodes.push_back(share.node);
}

// A job with an open booking goes first, even if it came after the stop began.
void Promises::started(const Task& task) {
    std::erase_if(debts_, [&](const Debt& debt) {
        return serves_headroom(debt) ||
               (!is_victim(task, debt.victim) && (debt.waiting.contains(task.number()) || has_open_booking(task)) &&
                is_on(task, debt.nodes));
    });
}

void Promises::ended(const Task& task, Ending ending) {
    if (task.stop_began == never)
        nodes_freed(nodes_of(task.job.allocation));
    if (!task.state)
        return;
    const auto& request = task.script.request;
    const auto& attempt = attempts_[task.job.id];
    const bool exits_itself = after(task.signalled, task.script.reaction) <= slurm_.now;
    require(Promise::stop,
            ending != Ending::stopped || exits_itself || after(task.sigterm, config_.grace) <= slurm_.now,
            [&] { return fmt::format("job {} was ended without its grace", task.job.id.text()); });
    const bool cut_short = slurm_.now < task.started_at() + std::min(task.script.work, limit_of(request));
    require(Promise::guarantee, ending != Ending::completed || !cut_short || slurm_.now >= attempt.guarantee,
            [&] { return fmt::format("job {} met a shortened time limit inside its guarantee", task.job.id.text()); });

    auto& account = accounts_[task.job.user];
    account.ran += task.gpus() * (slurm_.now - task.started_at()).count();
    attempts_.erase(task.job.id);
}

} // namespace gpuresv::sim
