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

inline Bug stopping_jobs(const std::function<bool(const Grant&, Time)>& chosen) {
    return [=](Decisions& decisions, LedgerCache&, const Slurm& slurm) {
        for (const auto& [id, task] : slurm.tasks) {
            if (!task.running() || !task.job.grant() || task.stop_began < never ||
                !chosen(*task.job.grant(), slurm.now))
                continue;
            auto grant = *task.job.grant();
            grant.deadline = slurm.now + grant.grace;
            decisions.orders.push_back(
                {id, task.job.record, {.kind = Order::Kind::update, .attempt = task.job.attempt, .grant = grant}});
        }
    };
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
        {"a booking loses its cores", Promise::booking,
         [](Decisions&, LedgerCache& ledger, const Slurm&) {
             for (const auto& [id, reservation] : ledger.reservations())
                 for (auto& share : ledger.edit(id).placement)
                     share.cores = 1;
         }},
        {"a stop without a warning", Promise::stop, stopping_jobs([](const Grant& grant, Time now) {
             return !grant.warning && grant.guarantee.value_or(never) < now;
         })},
        {"a stop for a booking that nobody uses", Promise::stop, stopping_jobs([](const Grant& grant, Time now) {
             return grant.warning && grant.warning->earliest_stop < now;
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
