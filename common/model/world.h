// Everything outside the ledger that a decision may depend on: what Slurm showed at one moment, the settings and the
// time.
#pragma once

#include "common/model/assessment.h"
#include "common/model/cluster.h"
#include "common/model/job_state.h"
#include "common/model/person.h"

#include <map>
#include <memory>
#include <set>
#include <unordered_map>

namespace gpuresv {

// Slurm shows a job without a time limit as ending after a year.
inline constexpr Duration unlimited_time = 24h * 300;

// A job without GPUs that waits only for room, and may run on managed nodes.
struct CpuJob {
    std::uint32_t priority = 0;
    int nodes = 1;
    // On each node. A memory of 0 asks for all.
    int cpus = 1;
    Megabytes memory = 0;
    Duration limit = forever;
    NodeList nodelist;
    NodeList exclude;
    std::string constraint;
    // Where Slurm's backfill has planned it. Empty until it has.
    NodeList planned_nodes;

    bool operator==(const CpuJob&) const = default;
};

// An optional value that takes little room where it is absent.
template <class Value> struct Boxed : std::shared_ptr<const Value> {
    bool operator==(const Boxed& other) const { return *this && other ? **this == *other : !*this && !other; }
};

struct Job {
    enum class Phase { pending, running, finished };

    // For the tasks of an array that Slurm still keeps in one record, the array's number alone.
    JobId id;
    // The number of Slurm's record, which for an array task is not the array's.
    std::uint32_t record = 0;
    Uid user{};
    std::string name;
    std::string account;
    // A list, while it waits.
    std::string partition;
    // What else decides which of Slurm's limits apply: its account, QOS and licences.
    std::string limits;
    // Without the user's groups, which Slurm does not show.
    Submitter submitter;
    Phase phase = Phase::pending;
    // Slurm is still clearing the last attempt off its nodes.
    bool completing = false;
    // It has its nodes, and waits for them to boot or for the site's PrologSlurmctld.
    bool booting = false;
    bool held = false;
    int attempt = 0;
    int nice = 0;
    // The Reason column.
    std::string reason;
    // srun or salloc.
    bool interactive = false;
    Time submitted;
    Time not_before;
    // What squeue --start shows, if that lies ahead.
    Time expected_start;
    // Nothing if it has not run.
    std::optional<Time> started;
    // While it runs, when its time limit ends.
    Time ended = never;
    // How long it holds out for its --switches.
    Duration switch_wait{};
    // What is still to be met.
    std::string dependency;
    // Of such a record, the first few tasks.
    std::vector<std::uint32_t> next_tasks;
    int task_throttle = 0;
    // The first component's record, in a heterogeneous job.
    std::uint32_t leader = 0;
    std::string slurm_reservation;
    // Its request names GPUs or whole nodes.
    bool may_want_gpus = false;
    // It waits, has not passed the gate, and wants more of some managed node's memory than goes with its CPUs.
    bool outgrows_its_cpus = false;
    Boxed<CpuJob> cpu_job;
    // On managed nodes.
    Placement allocation;
    // These three are about a job that runs there. The last is true while Slurm preempts it.
    Tenant tenant;
    Time preemptable_from = never;
    bool in_grace_time = false;
    // By node, the cores of a job that did not pass the gate.
    std::map<std::string, std::vector<int>> core_ids;
    // Null if the job is not gated.
    std::shared_ptr<const JobState> state;

    const Grant* grant() const { return state ? state->grant_for(attempt) : nullptr; }

    bool operator==(const Job&) const = default;
};

// Slurm's last assessment of a waiting job.
struct Assessed {
    std::uint32_t priority = 0;
    PriorityFactors factors{};
    // Slurm's word for the limit that holds it, or "".
    std::string limit;
    // When Slurm was asked.
    bool owner_has_running_jobs = true;
};
// By record.
using Assessments = std::unordered_map<std::uint32_t, Assessed>;

// One occurrence of a Slurm reservation that is not gpuresv's.
struct Window {
    std::string name;
    Interval span;
    bool maintenance = false;
    // It keeps its distance from the present and never arrives.
    bool floating = false;
    // Its users' jobs run in it without naming it.
    bool magnetic = false;
    // A job in it may also run outside it (FLEX or ANY_NODES).
    bool flexible = false;
    // A later occurrence of one that repeats.
    bool recurrence = false;
    // A node's name and how many of its cores are reserved; 0 for the whole node.
    std::vector<std::pair<std::string, int>> nodes;

    bool holds_whole_nodes() const {
        return std::all_of(nodes.begin(), nodes.end(), [](const auto& node) { return node.second == 0; });
    }
    bool operator==(const Window&) const = default;
};

// A Slurm reservation that keeps jobs which did not pass the gate off promised cores.
struct Fence {
    std::string node;
    Interval span;
    int cores = 0;
    // Only of one that exists: its name, and its cores if Slurm shows them yet.
    std::string name;
    std::vector<int> core_ids;

    bool operator==(const Fence&) const = default;
};

struct Observation {
    Cluster cluster;
    // Managed or not.
    Names all_nodes;
    // Nodes that start no job until an old one is cleared away.
    std::set<std::string> completing;
    // Nodes that do not answer, as all do just after slurmctld restarts. They start no job, but keep their bookings
    // until Slurm calls them down.
    std::set<std::string> silent;
    // Nodes that are powered down or about to be, and must boot for a job.
    std::set<std::string> asleep;
    // Sorted by id.
    std::vector<Job> jobs;
    std::vector<Window> windows;
    std::vector<Fence> fences;
    Names guards;

    auto all_but_jobs() const {
        return std::tie(cluster, all_nodes, completing, silent, asleep, windows, fences, guards);
    }
    std::span<const Job> jobs_from(const JobId& first) const {
        return {std::partition_point(jobs.begin(), jobs.end(), [&](const Job& job) { return job.id < first; }),
                jobs.end()};
    }
    // The next occurrence of an administrator's reservation of cores that the job is in, or null.
    const Window* core_reservation_of(const Job& job) const {
        if (job.slurm_reservation.empty())
            return nullptr;
        const auto found = std::ranges::find(windows, job.slurm_reservation, &Window::name);
        return found == windows.end() || found->holds_whole_nodes() || found->flexible ? nullptr : &*found;
    }
    // Null if there is none.
    const Job* job(const JobId& id) const {
        const auto from = jobs_from(id);
        return from.empty() || from.front().id != id ? nullptr : from.data();
    }
};

// How Slurm itself ranks a node: first those that are awake, and then by Weight. The lowest rank is preferred.
using SiteRank = std::pair<bool, std::uint32_t>;

struct World {
    const Config& config;
    const Observation& seen;
    const Directory& people;
    Time now;
    // Only some users' jobs were read afresh, so one that seems to wait may have been cancelled some seconds ago.
    bool seen_in_part = false;
    // The mode in force, which is not always the configured one. While gpuresv is disabled it has no job and no node,
    // so a pass ends all leases and refunds all bookings as degraded. They recover when it enforces again.
    Mode mode = Mode::enforce;
    // Null where Slurm is not asked.
    const Assessments* assessments = nullptr;

    // Null if Slurm has not been asked about the job.
    const Assessed* assessed(const Job& job) const {
        if (!assessments)
            return nullptr;
        const auto found = assessments->find(job.record);
        return found == assessments->end() ? nullptr : &found->second;
    }
    QueueOrder queue_order() const {
        return config.queue_order.value_or(cluster().has_priorities ? QueueOrder::priority : QueueOrder::fifo);
    }
    bool is_gated(const Job& job) const { return job.state && mode != Mode::disabled; }
    bool in_service(NodeIndex node) const { return cluster().nodes[node].up && mode != Mode::disabled; }
    // Bookings count on a node that is out of service from this time on. It recedes as the outage goes on.
    Time expected_back(NodeIndex node) const {
        const auto since = cluster().nodes[node].out_since;
        return !since || mode == Mode::disabled
                   ? never
                   : after(now, std::max(config.outage_horizon, lead() + 1s) + std::max(now - *since, 0s));
    }
    SiteRank site_rank(NodeIndex node) const {
        return {seen.asleep.contains(cluster().nodes[node].name), cluster().nodes[node].weight};
    }
    GpuCounts gpus_in_service() const { return mode == Mode::disabled ? GpuCounts{} : cluster().gpus_in_service(); }

    const Cluster& cluster() const { return seen.cluster; }
    const Zone& zone() const { return config.zone; }
    // How far ahead jobs are warned. Never so short that the notice would make a booking late.
    Duration lead() const { return std::max(config.warning_lead, config.notice + config.grace); }
};

} // namespace gpuresv
