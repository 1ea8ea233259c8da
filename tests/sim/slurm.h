// Slurm with both plugins, on a virtual clock.
#pragma once

#include "common/app/state.h"
#include "common/decide/decide.h"
#include "common/gate/order_effect.h"
#include "common/ledger/book.h"
#include "tests/sim/site.h"

namespace gpuresv::sim {

// What a user submits, and how the program then behaves.
struct Script {
    Uid user{};
    // Empty for any.
    std::string gpu_class;
    int nodes = 1;
    // On each node. A job without GPUs does not pass the gate.
    int gpus = 1;
    int cores = 1;
    // Its times and options. The resources are filled in from the above.
    JobRequest request;
    // Slurm's figure, where it has priorities.
    std::uint32_t priority = 0;
    int array_size = 0;
    int throttle = 0;
    // For each component of a heterogeneous job, the number of the first.
    std::uint32_t leader = 0;
    // Every attempt needs all of it.
    Duration work{};
    // How long it takes to exit on a signal.
    Duration reaction = forever;
    bool requeue = true;
    // After each stop, its owner asks for a lease of twice the runtime.
    bool learns = false;
};

struct Task {
    Script script;
    Job job;
    // The same object as `job.state`.
    std::shared_ptr<JobState> state;
    JobRequest pinned;
    Time released_at;
    Time cleaned = never;
    // Of the present attempt: its first signal of any kind, its last own --signal, the start of its stop, and SIGTERM.
    Time signalled = never;
    Time own_signal = never;
    Time stop_began = never;
    Time sigterm = never;
    // The grant's time for that --signal.
    std::optional<Time> signal_at;

    void set_state(const JobState& value) { job.state = state = std::make_shared<JobState>(value); }
    // Changes the state as the job_submit plugin does. Nothing if the order is outdated.
    std::optional<OrderEffect> take(const Order& order);
    // Undoes what a release has changed in the request.
    void unpin();
    // The same for all tasks of an array, and for all components of a heterogeneous job.
    std::uint32_t number() const { return job.leader != 0 ? job.leader : job.id.number; }
    Time started_at() const { return job.started.value_or(never); }
    bool running() const { return job.phase == Job::Phase::running; }
    bool waits_for_gpus() const { return state && job.phase == Job::Phase::pending; }
    bool released() const { return waits_for_gpus() && job.grant(); }
    int gpus() const { return total_of(gpus_of(job.allocation)); }
};

// Slurm starts a heterogeneous job only in a backfill pass.
inline constexpr Duration backfill_interval = 30s;

inline const std::string limit_word = "QOSMaxGRESPerUser";

inline Duration limit_of(const JobRequest& request) { return request.time_limit.value_or(24h * 365); }

// How long before SIGTERM a job is promised its own --signal: if its stop is foreseen, and in any case.
inline Duration whole_lead(const JobRequest& request, const Config& config) {
    return request.signal == 0 ? 0s : std::min(request.signal_lead, config.notice);
}
inline Duration least_lead(const JobRequest& request, const Config& config) {
    return std::min(whole_lead(request, config), config.grace);
}

enum class Ending { completed, stopped, cancelled, interrupted };

class Witness {
public:
    virtual ~Witness() = default;
    // Nothing changes between now and `next`.
    virtual void time_passes(Time /*next*/) {}
    virtual void ended(const Task&, Ending) {}
    // The rest is told of GPU jobs only.
    virtual void granted(const Task&) {}
    virtual void started(const Task&) {}
    // Its own --signal.
    virtual void signalled(const Task&) {}
    virtual void stop_began(const Task&) {}
};

class Slurm {
public:
    explicit Slurm(const Site& where) : site(where) { seen.cluster = site.cluster; }

    void submit(std::uint32_t number, Script script);
    // These do nothing to a job that is not there.
    void cancel(std::uint32_t number);
    void requeue(std::uint32_t number);
    // A node that is only drained lets its jobs finish.
    void take_out(NodeIndex node, bool drain);

    const Observation& observe();
    // Reads only the jobs of these users, and of those whom the plugin or a node has named. Returns false if the nodes'
    // allocated cores then show that another job has started or ended.
    bool observe_part(std::set<Uid> users);
    // Whether the last observation shows just the jobs that there are, each in its present phase.
    bool is_seen_as_it_is() const;
    // Whether the order was accepted.
    bool apply(const JobOrder& addressed);
    // Starts what it can, and says whether there was any.
    bool schedule();
    void forget_finished();

    Time next_event() const;
    void advance_to(Time time);

    // As the plugin would answer for each waiting job.
    Assessments assess() const;
    // Whether its owner's limit keeps the job from starting now.
    bool is_limited(const Task& task) const;

    // Of a heterogeneous job, or else the job alone.
    std::vector<const Task*> components(const Task& task) const;
    // What a released job is to get.
    Placement wanted_by(const Task& task) const;
    const Node& node(const std::string& name) const { return seen.cluster.nodes[seen.cluster.find(name).value_or(0)]; }
    Load in_use(const Node& node) const;

    const Site& site;
    Time now = epoch;
    std::map<JobId, Task> tasks;
    // Its nodes, windows and fences are the true ones. The rest is as of the last `observe`.
    Observation seen;
    std::vector<Witness*> witnesses;

private:
    void tell(void (Witness::*event)(const Task&), const Task& task);
    Task* split_off(const JobId& id);
    bool can_start(const Share& share, Duration limit) const;
    std::vector<int> unfenced_cores(const Node& node, Duration limit) const;
    bool awaits_backfill(const Task& task) const;
    bool start_released(const Task& task);
    bool start_ungated(Task& task);
    void start(Task& task, Placement allocation);
    void watch(Task& task);
    Time stop_ends(const Task& task) const;
    void end(const Task& task, Ending ending, bool requeue);
    void end_component(Task& task, Ending ending, bool requeue);

    std::uint32_t last_task_record_ = 1'000'000;
    // Whom the plugin or a node has named to the daemon since it last read.
    std::set<Uid> named_;
};

// Whoever gives the orders: gpuresv, or a baseline.
class Policy {
public:
    virtual ~Policy() = default;
    // Whether it was accepted.
    virtual bool book(Uid user, const BookingRequest& request) = 0;
    // Gives orders, and lets Slurm start jobs, until there is nothing more to do at this moment.
    virtual void settle() = 0;
    virtual Time wake_at() const = 0;
};

// Leaves the clock at the last event.
void run_events_until(Time end, Slurm& slurm, Policy& policy);

} // namespace gpuresv::sim
