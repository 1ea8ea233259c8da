// Promise 6: everything is charged exactly once. The prices are worked out here, apart from the core's.
#include "tests/sim/promises.h"

#include <fmt/core.h>

namespace gpuresv::sim {

// All classes of a site have one rate.
Su Promises::price(std::int64_t gpu_seconds) const { return Su{gpu_seconds * config_.gpu_class("a").rate}; }

void Promises::close(Booked& booking, bool penalised) {
    const Time now = booking.closed = slurm_.now;
    if (!penalised || booking.degraded_until > now || now - booking.created < config_.undo_window)
        return;
    const auto unused = booking.span.within({now, now + 24h}).length();
    const auto free = std::min<Duration>((booking.span.until(now).length() + unused) / 2, 8h);
    booking.penalty = price(booking.request.gpus * std::max(0s, unused - free).count());
}

void Promises::read_charges(const LedgerCache::Changes& changes) {
    for (const auto& entry : changes.entries) {
        const auto booking = bookings_.find(entry.reservation);
        const bool for_job = booking == bookings_.end() || entry.what == "overstay";
        (for_job ? accounts_[entry.payer.user].charged : booking->second.charged) += entry.pool;
    }
    for (const auto& use : changes.uses) {
        auto& account = accounts_[use.payer.user];
        const auto amount = use.gpus * use.span.length().count();
        account.recorded += amount;
        if (use.kind == Use::Kind::lease)
            account.owed += price(amount);
        else if (use.kind == Use::Kind::overstay)
            account.owed += scaled(price(amount), config_.overstay_rate, milli_one);
    }
}

void Promises::check_charge(const Booked& booking, const Reservation& reservation) const {
    const auto span = booking.span.until(booking.closed);
    auto amount = booking.request.gpus * span.length().count();
    for (const auto& loss : reservation.losses)
        amount -= loss.gpus * loss.span.within(span).length().count();
    const Su owed = booking.is_quota ? Su::zero : price(amount) + booking.penalty;
    require(Promise::charge, booking.charged == owed && amount >= 0, [&] {
        return fmt::format("booking {} was charged {}, not {}", reservation.id, su_text(booking.charged),
                           su_text(owed));
    });
}

// Leases are paid ahead, so an account balances only while none of its jobs runs.
void Promises::check_accounts() {
    std::set<Uid> busy;
    for (const auto& [id, task] : slurm_.tasks)
        if (task.running() && task.state)
            busy.insert(task.job.user);
    std::erase_if(accounts_, [&](const auto& entry) {
        const auto& account = entry.second;
        if (busy.contains(entry.first))
            return false;
        require(Promise::charge, account.recorded == account.ran, [&] {
            return fmt::format("the jobs of user {} ran for {} GPU-seconds, but {} are on record", entry.first,
                               account.ran, account.recorded);
        });
        require(Promise::charge, account.charged == account.owed, [&] {
            return fmt::format("the jobs of user {} were charged {}, not {}", entry.first, su_text(account.charged),
                               su_text(account.owed));
        });
        return true;
    });
}

} // namespace gpuresv::sim
