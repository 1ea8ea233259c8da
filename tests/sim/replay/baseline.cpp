#include "tests/sim/replay/baseline.h"

namespace gpuresv::sim {
namespace {

constexpr Duration clearing_lead = 15min;

} // namespace

bool Baseline::due(Time time) {
    if (time > slurm_.now)
        wake_at_ = std::min(wake_at_, time);
    return time <= slurm_.now;
}

const Baseline::Booking* Baseline::booking_of(const Task& task) const {
    const auto found = bookings_.find(task.job.user);
    return found == bookings_.end() || task.script.request.booking.empty() ? nullptr : &found->second;
}

void Baseline::take_stock() {
    slurm_.forget_finished();
    waiting_.clear();
    for (const auto& node : slurm_.seen.cluster.nodes)
        soon_free_[node.name] = free_[node.name] = total_of(node.gpus) - slurm_.in_use(node).gpu_total();
    std::erase_if(admissions_, [&](const auto& entry) {
        return !slurm_.tasks.contains(entry.first) || !slurm_.tasks.at(entry.first).running();
    });
    for (const auto& [id, task] : slurm_.tasks) {
        if (!task.running())
            waiting_.push_back(&task);
        else if (task.stop_began < never)
            soon_free_[task.job.allocation.front().node] += task.gpus();
        if (booking_of(task)) {
            bookings_[task.job.user].idle_since = never;
            bookings_[task.job.user].was_used = true;
        }
    }
}

void Baseline::release_idle_bookings() {
    for (auto& [user, booking] : bookings_)
        if (!slurm_.tasks.contains({format_as(user)}))
            booking.idle_since = std::min(booking.idle_since, std::max(slurm_.now, booking.span.start));
    std::erase_if(bookings_, [&](const auto& entry) {
        const auto& booking = entry.second;
        const Time release = after(booking.idle_since, booking.was_used ? config_.idle_release : config_.no_show);
        return due(booking.span.end) || (!waiting_.empty() && due(release));
    });
}

void Baseline::count_holds() {
    holds_ = plans_;
    for (const auto& [user, booking] : bookings_)
        holds_.push_back(booking);
    for (const auto& [id, admission] : admissions_)
        if (admission.rank == Rank::lease)
            holds_.push_back({{slurm_.now, admission.guarantee}, slurm_.tasks.at(id).gpus()});
}

bool Baseline::fits(const Hold& wanted) const {
    std::vector<std::pair<Time, int>> edges;
    for (const auto& hold : holds_) {
        if (const auto shared = hold.span.within(wanted.span); !shared.empty()) {
            edges.emplace_back(shared.start, hold.gpus);
            edges.emplace_back(shared.end, -hold.gpus);
        }
    }
    std::sort(edges.begin(), edges.end());
    int room = total_of(slurm_.site.cluster.all_gpus()) - wanted.gpus;
    return std::all_of(edges.begin(), edges.end(), [&](const auto& edge) { return (room -= edge.second) >= 0; });
}

Time Baseline::earliest(int gpus, Duration length) const {
    std::set<Time> starts{slurm_.now};
    for (const auto& hold : holds_)
        starts.insert(std::max(slurm_.now, hold.span.end));
    return *std::find_if(starts.begin(), starts.end(), [&](Time start) {
        return fits({{start, start + length}, gpus});
    });
}

bool Baseline::book(Uid user, const BookingRequest& request) {
    const Time start = request.start.value_or(slurm_.now);
    const Hold wanted{{start, start + request.duration}, request.gpus};
    take_stock();
    count_holds();
    return fits(wanted) && bookings_.emplace(user, Booking{wanted, start}).second;
}

bool Baseline::start(const Task& task, Rank rank, Time guarantee) {
    std::optional<std::pair<int, std::string>> tightest;
    for (const auto& [node, free] : free_)
        if (std::min(free, soon_free_[node]) >= task.script.gpus && (!tightest || free < tightest->first))
            tightest = {free, node};
    if (!tightest)
        return false;
    auto pinned = task.script.request;
    pinned.nodelist.text = tightest->second;
    free_[tightest->second] -= task.script.gpus;
    soon_free_[tightest->second] -= task.script.gpus;
    const int attempt = task.job.attempt;
    slurm_.apply({task.job.id, 0, {.kind = Order::Kind::gate, .attempt = attempt}});
    slurm_.apply({task.job.id,
                  0,
                  {.kind = Order::Kind::release,
                   .attempt = attempt,
                   .revision = task.state->revision,
                   .grant = Grant{.attempt = attempt, .guarantee = guarantee},
                   .pinned = pinned}});
    slurm_.schedule();
    admissions_[task.job.id] = {rank, guarantee, dice_.between(0, 1 << 30)};
    due(guarantee);
    return true;
}

void Baseline::stop(const Task& task) {
    auto grant = *task.job.grant();
    grant.deadline = slurm_.now + config_.grace;
    slurm_.apply({task.job.id, 0, {.kind = Order::Kind::update, .attempt = grant.attempt, .grant = grant}});
    soon_free_[task.job.allocation.front().node] += task.gpus();
}

std::vector<const Task*> Baseline::overstayers() {
    std::vector<const Task*> found;
    for (const auto& [id, admission] : admissions_)
        if (const auto& task = slurm_.tasks.at(id); task.stop_began == never && due(admission.guarantee))
            found.push_back(&task);
    const auto order = [&](const Task* task) {
        const auto& admission = admissions_.at(task->job.id);
        return std::pair{admission.rank, admission.lot};
    };
    std::sort(found.begin(), found.end(), [&](auto* left, auto* right) { return order(left) < order(right); });
    return found;
}

// The GPUs that are left when the bookings that open soon have had theirs; negative for a shortfall.
int Baseline::spare_beside_bookings() {
    int spare = 0;
    for (const auto& [node, free] : soon_free_)
        spare += free;
    for (const auto& [user, booking] : bookings_) {
        const auto admission = admissions_.find({format_as(user)});
        const bool in_use = admission != admissions_.end() && admission->second.rank == Rank::booking;
        // One whose job has come and gone needs nothing cleared.
        const bool done = booking.was_used && booking.idle_since < never;
        spare -= due(booking.span.start - clearing_lead) && !in_use && !done ? booking.gpus : 0;
    }
    return spare;
}

void Baseline::stop_for_bookings() {
    for (const auto* task : overstayers())
        if (kind_ == Kind::hard || spare_beside_bookings() < 0)
            stop(*task);
}

// Clears the node that needs the fewest stops, and keeps what it frees for the job.
void Baseline::reclaim_for(const Task& task, Time noticed) {
    const auto candidates = overstayers();
    std::optional<std::pair<std::string, std::vector<const Task*>>> best;
    for (auto [node, free] : soon_free_) {
        std::vector<const Task*> victims;
        for (const auto* victim : candidates) {
            if (free < task.script.gpus && victim->job.allocation.front().node == node &&
                (is_best_effort(*victim) || due(noticed))) {
                victims.push_back(victim);
                free += victim->gpus();
            }
        }
        const auto cost = [&](const std::vector<const Task*>& set) {
            return std::pair{set.empty() ? Rank::best_effort : admissions_.at(set.back()->job.id).rank, set.size()};
        };
        if (free >= task.script.gpus && (!best || cost(victims) < cost(best->second)))
            best = {node, victims};
    }
    if (!best)
        return;
    for (const auto* victim : best->second)
        stop(*victim);
    soon_free_[best->first] -= task.script.gpus;
}

void Baseline::admit_booked_jobs() {
    std::erase_if(waiting_, [&](const Task* task) {
        const auto* booking = booking_of(*task);
        if (booking && due(booking->span.start))
            start(*task, Rank::booking, booking->span.end);
        return booking != nullptr;
    });
}

void Baseline::admit_leases() {
    plans_.clear();
    count_holds();
    const auto blocked_before = std::exchange(blocked_since_, {});
    bool has_leader = false;
    for (const auto* task : waiting_) {
        if (is_best_effort(*task))
            continue;
        const auto length = task->script.request.time_min.value_or(0s) + config_.lease_buffer;
        Hold lease{{slurm_.now, slurm_.now + length}, task->script.gpus};
        const bool counts = fits(lease);
        if (counts && start(*task, Rank::lease, lease.span.end)) {
            holds_.push_back(lease);
            continue;
        }
        const bool reclaims = counts && kind_ == Kind::reclaiming;
        if (reclaims) {
            const auto before = blocked_before.find(task->job.id);
            const Time since = before == blocked_before.end() ? slurm_.now : before->second;
            reclaim_for(*task, (blocked_since_[task->job.id] = since) + config_.notice);
        }
        if (std::exchange(has_leader, true) && !reclaims)
            continue;
        const Time planned = earliest(lease.gpus, length);
        lease.span = {planned, planned + length};
        holds_.push_back(plans_.emplace_back(lease));
    }
}

void Baseline::admit_best_effort() {
    for (const auto* task : waiting_)
        if (is_best_effort(*task) && spare_beside_bookings() >= task->script.gpus)
            start(*task, Rank::best_effort, slurm_.now);
}

void Baseline::settle() {
    wake_at_ = never;
    take_stock();
    release_idle_bookings();
    admit_booked_jobs();
    admit_leases();
    stop_for_bookings();
    admit_best_effort();
}

} // namespace gpuresv::sim
