// Promise 2: a booking holds what was accepted, and its jobs start on time.
#include "tests/sim/promises.h"

#include <fmt/core.h>

namespace gpuresv::sim {
namespace {

// Slurm starts no job this close to a window.
constexpr Duration window_margin = 3min;

bool within_share(const Script& script) {
    return !script.request.exclusive && script.cores <= script.gpus * cores_per_gpu;
}

bool asks_for(const Task& task, const Booked& booking) {
    const auto& name = task.script.request.booking;
    return task.waits_for_gpus() && booking.serves(task) && (name.empty() || name == booking.request.name);
}

// Wherever in the booking its present jobs lie. A component of a heterogeneous job also needs room for the others.
bool surely_fits(const Task& task, const Booked& booking, const std::vector<const Task*>& occupants) {
    const auto& script = task.script;
    int used = 0;
    int own = script.gpus * script.nodes;
    for (const auto* other : occupants) {
        if (!within_share(other->script))
            return false;
        used += booking.is_quota ? other->script.gpus * other->script.nodes : other->script.gpus;
        own += other->job.user == task.job.user ? other->script.gpus * other->script.nodes : 0;
    }
    // Guaranteed GPUs are promised in no shape.
    const bool in_shape = booking.is_quota ? script.gpus * script.nodes == 1 : script.nodes <= booking.nodes;
    return in_shape && within_share(script) && script.throttle == 0 && script.leader == 0 &&
           used + script.gpus <= booking.request.gpus / booking.nodes &&
           (booking.request.per_user == 0 || own <= booking.request.per_user);
}

} // namespace

bool Booked::serves(const Task& task) const {
    const auto& script = task.script;
    return !script.request.best_effort && script.request.account == request.workspace &&
           (request.team || script.user == user) && (script.gpu_class.empty() || script.gpu_class == request.gpu_class);
}

bool Promises::is_out(const std::string& node, Interval span) const {
    const auto covers = [&](const Window& window) {
        return window.span.overlaps(span) && contains(window.nodes, std::pair{node, 0});
    };
    return !slurm_.node(node).up || std::any_of(slurm_.seen.windows.begin(), slurm_.seen.windows.end(), covers);
}

bool Promises::class_is_troubled(const std::string& gpu_class) const {
    const auto& nodes = slurm_.seen.cluster.nodes;
    return std::any_of(nodes.begin(), nodes.end(), [&](const Node& node) {
        return count_of(node.gpus, gpu_class) > 0 && is_out(node.name, {slurm_.now, never});
    });
}

bool Promises::window_is_near(const Booked& booking, ReservationId id) const {
    const Time opens = std::max(slurm_.now, booking.span.start);
    for (const auto& window : slurm_.seen.windows)
        for (const auto& [node, cores] : window.nodes)
            if (window.span.overlaps({opens, opens + config_.grace + window_margin}) &&
                gpus_on(ledger_.find(id)->placement, node) > 0)
                return true;
    return false;
}

// Any job of its workspace may be on guaranteed GPUs.
std::vector<const Task*> Promises::occupants(ReservationId id, const Booked& booking) const {
    std::vector<const Task*> found;
    for (const auto& [job, task] : slurm_.tasks)
        if (const auto* grant = task.job.grant(); grant && task.job.phase != Job::Phase::finished &&
                                                  (booking.is_quota ? booking.serves(task) : grant->reservation == id))
            found.push_back(&task);
    return found;
}

// A component keeps its GPUs for as long as it is covered, though its heterogeneous job is told only the shortest time.
Time Promises::own_guarantee(const Task& task) const {
    const auto* grant = task.job.grant();
    if (const auto* run = grant && task.job.leader != 0 ? ledger_.find(grant->run) : nullptr)
        return run->guarantee;
    const auto attempt = attempts_.find(task.job.id);
    return attempt == attempts_.end() ? Time{} : attempt->second.guarantee;
}

// Its occupants, and the jobs whose guarantee has grown past their reservation, and so perhaps into this booking.
std::vector<const Task*> Promises::claimants(ReservationId id, Booked& booking) const {
    auto found = occupants(id, booking);
    for (const auto& [job, task] : slurm_.tasks) {
        const auto* grant = task.job.grant();
        const auto* present =
            grant && task.job.phase != Job::Phase::finished ? ledger_.find(grant->reservation) : nullptr;
        if (present && booking.serves(task) &&
            (task.job.leader != 0 ? own_guarantee(task) : grant->guarantee) >
                std::max(present->span.end, booking.span.start))
            booking.entrants.insert(grant->run);
        if (present && booking.entrants.contains(grant->run) && !contains(found, &task))
            found.push_back(&task);
    }
    return found;
}

void Promises::watch_waiters(ReservationId id, Booked& booking) {
    const auto there = claimants(id, booking);
    bool first = true;
    booking.waiter.reset();
    for (const auto& [job, task] : slurm_.tasks) {
        if (asks_for(task, booking) && !task.released() && !task.job.completing && task.job.not_before <= slurm_.now) {
            // An earlier job may have the first call on the room.
            const bool would_be_signalled_again =
                task.job.attempt > 0 && booking.span.end <= slurm_.now + whole_lead(task.script.request, config_);
            // Slurm's own rules still apply inside a booking.
            const auto& partition = slurm_.site.partition(task.script.request.partition);
            const auto is_open = [&, user = task.job.user](const Share& share) {
                return slurm_.site.lets_in(user, partition, share.node);
            };
            const bool slurm_allows =
                !slurm_.is_limited(task) && std::ranges::all_of(ledger_.find(id)->placement, is_open);
            if (std::exchange(first, false) && surely_fits(task, booking, there) && !would_be_signalled_again &&
                slurm_allows)
                booking.waiter = job;
        }
        if (const Time guarantee = own_guarantee(task);
            guarantee > booking.span.start - config_.grace && guarantee <= booking.span.start)
            booking.follows_guarantee = true;
    }
    if (booking.degraded_until > slurm_.now || window_is_near(booking, id))
        booking.waiter.reset();
    if (const std::pair situation{booking.waiter, there.size()};
        std::exchange(booking.situation, situation) != situation) {
        booking.wanted_since = slurm_.now;
        booking.signal_delay = longest_least_lead(nodes_of(ledger_.find(id)->placement));
    }
}

Time Promises::due_time(const Booked& booking) const {
    const Time opens = booking.span.start + (booking.follows_guarantee ? config_.grace : 0s);
    const Time due = std::max({opens, booking.wanted_since + booking.signal_delay + config_.grace,
                               booking.excused_until, outage_excuses_until_}) +
                     slurm_.site.clean_up * 3;
    return booking.waiter && due < booking.span.end ? due : never;
}

void Promises::check_holding(ReservationId id, Booked& booking) const {
    int held = 0;
    for (const auto& share : ledger_.find(id)->placement) {
        const auto& node = slurm_.node(share.node);
        const int gpus = count_of(share.gpus, booking.request.gpu_class);
        // A drained node keeps the jobs that it has, and the bookings that are further off than its outage is old.
        const auto may_be_back = [&] {
            return booking.span.start - slurm_.now >= config_.outage_horizon + (slurm_.now - node.out_since.value());
        };
        if ((node.up || may_be_back() || !claimants(id, booking).empty()) && share.cores >= gpus * cores_per_gpu &&
            share.memory >= memory_per_core * gpus * cores_per_gpu)
            held += gpus;
    }
    const bool degraded = booking.degraded_until > slurm_.now;
    require(Promise::booking, degraded ? booking.troubled : held == booking.request.gpus, [&] {
        return fmt::format("booking {} holds {} of {} GPUs, {}", id, held, booking.request.gpus,
                           degraded ? "though nothing failed" : "and its owner was not told");
    });
    int used = 0;
    for (const auto* task : occupants(id, booking))
        used += task->running() && task->job.grant()->guarantee > slurm_.now ? task->gpus() : 0;
    require(Promise::reservation, booking.is_quota || used <= booking.request.gpus,
            [&] { return fmt::format("jobs have {} GPUs in booking {}, which is smaller", used, id); });
}

void Promises::check_bookings() {
    for (auto& [id, booking] : bookings_) {
        booking.troubled = booking.troubled || class_is_troubled(booking.request.gpu_class);
        watch_waiters(id, booking);
        if (booking.span.end > slurm_.now)
            check_holding(id, booking);
        check_charge(booking, *ledger_.find(id));
    }
}

} // namespace gpuresv::sim
