#include "common/decide/cpu_jobs.h"

#include "common/decide/messages.h"

namespace gpuresv {
namespace {

// Two of Slurm's backfill cycles.
constexpr Duration time_to_take_turn = 1min;
constexpr int most_searches = 10 * planned_jobs;

Constraint constraint_of(const CpuJob& job) {
    try {
        return Constraint(job.constraint);
    } catch (const Refusal&) {
        // Slurm may know syntax that gpuresv does not.
        return Constraint();
    }
}

} // namespace

bool CpuJobs::has_missed_its_turn(const Job& job) const {
    const auto known = earlier_.find(job.id);
    return known != earlier_.end() && known->second + time_to_take_turn <= pass_.now;
}

// As many managed nodes as Slurm has planned for it, or all that it needs if its partition has no others. Slurm gives
// it the first that come free, so they need not be the planned ones.
Need CpuJobs::need_of(const Job& job) const {
    const auto& asked = *job.cpu_job;
    const auto& cluster = pass_.cluster();
    const auto partitions = cluster.managed_partitions(job.partition);
    const auto& fixed =
        std::ssize(asked.nodelist.names) == asked.nodes ? asked.nodelist.names : asked.planned_nodes.names;
    std::vector<NodeIndex> nodes;
    for (const auto& name : fixed)
        if (const auto node = cluster.find(name))
            nodes.push_back(*node);
    Need need{.nodes = fixed.empty() ? asked.nodes : static_cast<int>(nodes.size()), .locality = {&cluster.topology}};
    if (partitions.size() == 1 && job.partition == partitions.front()->name && asked.nodelist.names.empty() &&
        (fixed.empty() ? partitions.front()->other_nodes == 0 : !nodes.empty() && !has_missed_its_turn(job)))
        nodes = partitions.front()->nodes;
    const auto constraint = constraint_of(asked);
    const auto tenant = Tenant::of_job(job.user, !partitions.empty() && partitions.front()->exclusive_user);
    for (const auto index : nodes) {
        const auto& node = cluster.nodes[index];
        const auto load =
            node.load_of({}, divide_up(asked.cpus, node.cpus_per_core), asked.memory > 0 ? asked.memory : node.memory);
        // A job that comes earlier has the whole node fenced from its start on.
        const bool is_fenced = pass_.calendar.next({{index}}, claims::plan, pass_.now) < after(pass_.now, asked.limit);
        if (load.fits(node.capacity()) && !is_fenced && !asked.exclude.has(node.name) &&
            constraint.allows(node.features))
            need.candidates.add({index, load, tenant});
    }
    return need;
}

// Slurm may hold the job for a cause that gpuresv does not see. GPUs must not idle for that, so Slurm's own plan counts
// once the job has let its turn go by.
Time CpuJobs::earliest_allowed(const Job& job, Time start) {
    const auto known = earlier_.find(job.id);
    const Time since = known == earlier_.end() ? pass_.now : known->second;
    if (has_missed_its_turn(job)) {
        memory_[job.id] = since;
        return job.expected_start > pass_.now ? std::max(start, job.expected_start) : never;
    }
    if (start == pass_.now) {
        memory_[job.id] = since;
        pass_.timers.set(since + time_to_take_turn);
    }
    return start;
}

void CpuJobs::keep_turn(const Job& job) {
    if (turns_ >= planned_jobs || ++searches_ > most_searches)
        return;
    const auto need = need_of(job);
    if (need.candidates.size() == 0)
        return;
    const View view{{claims::promised, claims::after_guarantee, claims::estimate, claims::turn}};
    const auto limit = job.cpu_job->limit;
    const auto earliest_from = [&](Time from) { return pass_.calendar.earliest(need, {from, never}, limit, view); };
    Time start = earliest_from(pass_.now);
    if (const Time allowed = earliest_allowed(job, start); allowed > start)
        start = earliest_from(allowed);
    const Interval span{start, after(start, limit)};
    const auto slots = span.empty() ? std::nullopt : need.choose([&](const Slot& slot) {
        return pass_.calendar.fits(slot, span, view) ? std::optional(pass_.site_rank(slot.node)) : std::nullopt;
    });
    if (!slots)
        return;
    pass_.calendar.add(*slots, claims::turn, Claim::Unowned{}, span);
    pass_.calendar.add(*slots, claims::before_turn, Claim::Unowned{}, {pass_.now, start});
    ++turns_;
    pass_.has_turns = true;
}

} // namespace gpuresv
