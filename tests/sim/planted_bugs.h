// For each invariant, faults that it must catch.
#pragma once

#include "tests/sim/daemon.h"

namespace gpuresv::sim {

struct PlantedBug {
    std::string name;
    Promise breaks;
    Bug bug;
    // If set, the scenarios have a reservation app.
    AppBug app_bug;
    // How many scenarios to skip, for a bug that shows only rarely.
    std::uint64_t skipped_seeds = 0;
    // If set, the scenarios have the site's policy, and this changes what the daemon reads of it.
    std::function<void(Cluster&)> misreading;
};

inline Bug in_each_order(Order::Kind kind, const std::function<void(Order&)>& tamper) {
    return [=](Decisions& decisions, LedgerCache&, const Slurm&) {
        for (auto& order : decisions.orders)
            if (order.order.kind == kind)
                tamper(order.order);
    };
}

inline Bug losing_orders(const std::function<bool(const Order&, const LedgerCache&)>& lost) {
    return [=](Decisions& decisions, LedgerCache& ledger, const Slurm&) {
        std::erase_if(decisions.orders, [&](const JobOrder& order) { return lost(order.order, ledger); });
    };
}

inline Bug stopping_tasks(const std::function<bool(const Task&, const Slurm&)>& chosen) {
    return [=](Decisions& decisions, LedgerCache&, const Slurm& slurm) {
        for (const auto& [id, task] : slurm.tasks) {
            // A job with an order in this pass may be about to lose the warning that it shows.
            const auto is_for_it = [&job = task.job](const JobOrder& order) { return order.job == job.id; };
            if (!task.running() || !task.job.grant() || task.stop_began < never || !chosen(task, slurm) ||
                std::any_of(decisions.orders.begin(), decisions.orders.end(), is_for_it))
                continue;
            auto grant = *task.job.grant();
            grant.deadline = slurm.now + grant.grace;
            decisions.orders.push_back(
                {id, task.job.record, {.kind = Order::Kind::update, .attempt = task.job.attempt, .grant = grant}});
        }
    };
}

inline Bug stopping_jobs(const std::function<bool(const Grant&, Time)>& chosen) {
    return stopping_tasks([=](const Task& task, const Slurm& slurm) { return chosen(*task.job.grant(), slurm.now); });
}

inline bool is_past_its_notice(const Grant& grant, Time now) {
    return grant.warning && grant.warning->earliest_stop < now;
}

inline bool another_job_ends_soon_elsewhere(const Task& task, const Slurm& slurm) {
    return std::any_of(slurm.tasks.begin(), slurm.tasks.end(), [&](const auto& entry) {
        const auto& other = entry.second;
        return other.running() && other.stop_began == never &&
               !touches(other.job.allocation, nodes_of(task.job.allocation)) &&
               std::min(other.started_at() + other.script.work, other.job.ended) < slurm.now + slurm.site.config.grace;
    });
}

// Keeps each job from its booking until the time that `until` gives.
inline void delay_booked_jobs(Decisions& decisions, const LedgerCache& ledger, const Slurm& slurm,
                              const std::function<Time(const JobId&, const Reservation&)>& until) {
    std::erase_if(decisions.orders, [&](const JobOrder& one) {
        const auto& order = one.order;
        const auto* booking = order.kind == Order::Kind::release ? ledger.find(order.grant->reservation) : nullptr;
        if (!booking || !booking->is_booking() || until(one.job, *booking) <= slurm.now)
            return false;
        decisions.wake_at = std::min(decisions.wake_at, until(one.job, *booking));
        return true;
    });
}

inline Bug pausing_after_any_loss() {
    return [until = Time{}](Decisions& decisions, LedgerCache& ledger, const Slurm& slurm) mutable {
        for (const auto& event : ledger.changes().events)
            if (event.code == Code::ReservationDegraded || event.code == Code::ReservationRestored)
                until = slurm.now + slurm.site.config.notice;
        delay_booked_jobs(decisions, ledger, slurm, [&](const JobId&, const Reservation&) { return until; });
    };
}

inline void wait_for_signals_elsewhere(Decisions& decisions, LedgerCache& ledger, const Slurm& slurm) {
    delay_booked_jobs(decisions, ledger, slurm, [&](const JobId& job, const Reservation& booking) {
        const auto& config = slurm.site.config;
        const Time submitted = slurm.tasks.contains(job) ? slurm.tasks.at(job).job.submitted : Time{};
        Time until{};
        for (const auto& [id, other] : slurm.tasks)
            if (other.running() && other.script.request.signal != 0 && other.started_at() < submitted &&
                !touches(other.job.allocation, nodes_of(booking.placement)))
                until = std::max(until, submitted + config.grace + least_lead(other.script.request, config));
        return until;
    });
}

inline Bug charging_twice(const std::string& what) {
    return [=](Decisions&, LedgerCache& ledger, const Slurm&) {
        for (const auto& entry : std::vector(ledger.changes().entries))
            if (entry.what == what)
                ledger.append(entry);
    };
}

inline std::vector<PlantedBug> planted_bugs() {
    using Kind = Order::Kind;
    return {
        {"a stop inside the guarantee", Promise::guarantee,
         stopping_jobs([](const Grant& grant, Time now) { return grant.warning && grant.guarantee > now; })},
        {"a guarantee that shrinks", Promise::guarantee,
         in_each_order(Kind::update,
                       [](Order& order) {
                           if (order.grant && order.grant->warning && order.grant->guarantee)
                               *order.grant->guarantee -= 1s;
                       })},
        {"booked jobs are not released", Promise::booking,
         losing_orders([](const Order& order, const LedgerCache& ledger) {
             return order.kind == Kind::release && order.grant && ledger.find(order.grant->reservation)->is_booking();
         })},
        {"one booking's loss delays all bookings", Promise::booking, pausing_after_any_loss(), {}, 100},
        {"a booked job waits for a signal on another node", Promise::booking, wait_for_signals_elsewhere},
        {"a booking loses its cores", Promise::booking,
         [](Decisions&, LedgerCache& ledger, const Slurm&) {
             for (const auto& [id, reservation] : ledger.reservations())
                 for (auto& share : ledger.edit(id).placement)
                     share.cores = 1;
         }},
        {"a stop without a warning", Promise::stop, stopping_jobs([](const Grant& grant, Time now) {
             return !grant.warning && grant.guarantee.value_or(never) < now;
         })},
        {"a stop for a booking that nobody uses", Promise::stop, stopping_jobs(is_past_its_notice)},
        {"a stop in vain, as a job ends on another node", Promise::stop,
         stopping_tasks([](const Task& task, const Slurm& slurm) {
             return is_past_its_notice(*task.job.grant(), slurm.now) && task.script.request.signal == 0 &&
                    task.job.leader == 0 && another_job_ends_soon_elsewhere(task, slurm);
         })},
        {"a job's own signal comes with SIGTERM", Promise::stop,
         [](Decisions&, LedgerCache& ledger, const Slurm&) {
             for (const auto& [id, run] : ledger.runs())
                 ledger.edit(id).signal_lead.reset();
         }},
        {"a release without a reservation", Promise::reservation,
         in_each_order(Kind::release,
                       [](Order& order) {
                           if (order.grant)
                               order.grant->reservation = ReservationId::none;
                       })},
        {"reasons are not written", Promise::reason,
         losing_orders([](const Order& order, const LedgerCache&) { return order.kind == Kind::explain; })},
        {"a lease is charged twice", Promise::charge, charging_twice("leased")},
        {"a degraded booking is refunded twice", Promise::charge, charging_twice("degraded")},
        {"all jobs go to one node", Promise::capacity,
         in_each_order(Kind::release,
                       [](Order& order) {
                           if (order.pinned)
                               order.pinned->nodelist.text = "n0";
                       })},
        {.name = "priorities are not read",
         .breaks = Promise::policy,
         .misreading = [](Cluster& cluster) { cluster.has_priorities = false; }},
        {.name = "weights are not read",
         .breaks = Promise::policy,
         .misreading =
             [](Cluster& cluster) {
                 for (auto& node : cluster.nodes)
                     node.weight = 0;
             }},
        {.name = "a partition's groups are not read",
         .breaks = Promise::policy,
         .misreading = [](Cluster& cluster) { cluster.partitions.back().groups.clear(); }},
        {.name = "limits are not read",
         .breaks = Promise::policy,
         .misreading = [](Cluster& cluster) { cluster.enforces_limits = false; }},
        {"the app is not told of ended leases",
         Promise::charge,
         {},
         [](app::State& state) { state.cancellations.clear(); }},
        {"an old poll passes for a new one", Promise::stop, {}, [](app::State& state) { state.polled_at = never; }},
        {"a release on another job's lease", Promise::reservation,
         in_each_order(Kind::release,
                       [](Order& order) {
                           if (order.grant)
                               order.grant->reservation = ReservationId{1};
                       }),
         [](app::State&) {}},
        {"a stop inside the guarantee, with an app", Promise::guarantee,
         stopping_jobs([](const Grant& grant, Time now) { return grant.guarantee > now; }), [](app::State&) {}},
    };
}

} // namespace gpuresv::sim
