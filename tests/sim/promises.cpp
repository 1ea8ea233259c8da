// Keeps the record, and checks promises 4 and 5 and the nodes' capacity.
#include "tests/sim/promises.h"

#include <fmt/core.h>

namespace gpuresv::sim {

void Promises::require(Promise promise, bool kept, const std::function<std::string()>& how) const {
    if (!kept && only.value_or(promise) == promise)
        throw Broken(promise, utc_text(slurm_.now) + ": " + how());
}

void Promises::booked(ReservationId id, Uid user, const BookingRequest& request) {
    const auto& answer = *ledger_.find(id);
    bookings_[id] = {.user = user,
                     .request = request,
                     .nodes = answer.shape.nodes,
                     .span = {answer.span.start, after(answer.span.start, request.duration)},
                     .created = slurm_.now,
                     .is_quota = answer.is_quota()};
}

void Promises::extended(ReservationId id, Duration more) { bookings_.at(id).span.end += more; }

void Promises::cancelled(ReservationId id, bool by_administrator) {
    lose_booking(id);
    close(bookings_.at(id), !by_administrator);
}

void Promises::adopted(ReservationId id, Uid user) {
    lose_booking(id);
    bookings_.at(id).user = user;
}

void Promises::ledger_changed(const LedgerCache::Changes& changes) {
    for (const auto& [id, before] : changes.reservations) {
        const auto* after = ledger_.find(id);
        for (const auto* booking : {before ? &*before : nullptr, after})
            if (booking)
                forgive_stops(nodes_of(booking->placement));
        if (before)
            nodes_freed(nodes_of(before->placement));
    }
    for (const auto& [id, before] : changes.runs)
        if (before)
            forgive_stops(nodes_of(before->placement));
}

void Promises::nodes_lost(const Names& nodes) {
    forgive_stops(nodes);
    for (auto& [id, booking] : bookings_)
        booking.troubled = booking.troubled || class_is_troubled(booking.request.gpu_class);
}

void Promises::daemon_died() {
    debts_.clear();
    outage_excuses_until_ = never;
}

void Promises::daemon_returned() { outage_excuses_until_ = slurm_.now + config_.notice + config_.grace; }

void Promises::excuse_lateness(const Names& nodes) {
    for (auto& [id, booking] : bookings_)
        if (const auto* held = ledger_.find(id); held && touches(held->placement, nodes))
            booking.excused_until = slurm_.now + config_.notice + config_.grace;
}

// A booking that has to leave a node may land on overstayers that have had no notice, and may push others on in turn.
void Promises::follow_moves(const LedgerCache::Changes& changes) {
    Names entered;
    std::set<ReservationId> forced;
    for (bool more = true; std::exchange(more, false);) {
        for (const auto& [id, before] : changes.reservations) {
            const auto* moved = ledger_.find(id);
            if (!moved || !before || moved->placement == before->placement || forced.contains(id))
                continue;
            const auto had_to_leave = [&](const Share& share) {
                return is_out(share.node, moved->span) || contains(entered, share.node);
            };
            if (std::none_of(before->placement.begin(), before->placement.end(), had_to_leave))
                continue;
            more = forced.insert(id).second;
            for (const auto& share : moved->placement)
                entered.push_back(share.node);
        }
    }
    excuse_lateness(entered);
    forgive_stops(entered);
}

void Promises::told_of_losses(const Reservation& booking) {
    auto& until = bookings_.at(booking.id).degraded_until = slurm_.now;
    for (const auto& loss : booking.losses)
        until = std::max(until, loss.span.end);
    // It may have been given GPUs whose overstayers have had no notice yet.
    excuse_lateness(nodes_of(booking.placement));
}

void Promises::read(const LedgerCache::Changes& changes) {
    for (const auto& [id, before] : changes.reservations)
        if (const auto* added = ledger_.find(id); added && !before && added->is_quota())
            booked(id, {},
                   {.gpu_class = added->gpu_class(),
                    .gpus = total_of(config_.workspace(added->payer.workspace)->guaranteed_gpus),
                    .duration = forever,
                    .workspace = added->payer.workspace,
                    .team = true});
    for (const auto& [id, before] : changes.reservations)
        if (const auto* moved = ledger_.find(id); moved && before && moved->placement != before->placement)
            booking_moved(before->placement, moved->placement);
    for (const auto& [id, before] : changes.reservations)
        if (const auto* lease = ledger_.find(id); lease && lease->is_provisional())
            reclaimed_for_.insert(lease->holder().job.value_or(JobId{}).number);
    follow_moves(changes);
    for (const auto& event : changes.events)
        if (event.code == Code::ReservationDegraded || event.code == Code::ReservationRestored)
            told_of_losses(changes.closed.contains(event.reservation) ? changes.closed.at(event.reservation)
                                                                      : *ledger_.find(event.reservation));
    read_charges(changes);
    for (const auto& [id, reservation] : changes.closed) {
        const auto found = bookings_.find(id);
        if (found == bookings_.end())
            continue;
        auto& booking = found->second;
        if (reservation.state == Reservation::State::no_show) {
            require(Promise::booking,
                    occupants(id, booking).empty() && !booking.request.keep &&
                        slurm_.now >= booking.span.start + config_.no_show,
                    [&, id = id] { return fmt::format("booking {} was released, but is no no-show", id); });
            close(booking, true);
        }
        require(Promise::booking, std::min(booking.closed, booking.span.end) <= slurm_.now,
                [id = id] { return fmt::format("booking {} ended early", id); });
        check_charge(booking, reservation);
        bookings_.erase(found);
    }
}

void Promises::granted(const Task& task) {
    if (task.released()) {
        attempts_[task.job.id] = {};
        check_admission(task);
        check_release(task);
    }
    note_grant(task);
}

void Promises::check_admission(const Task& task) const {
    const auto& grant = *task.job.grant();
    const auto& request = task.script.request;
    const auto* reservation = ledger_.find(grant.reservation);
    const auto booking = bookings_.find(grant.reservation);
    const bool is_own = booking == bookings_.end()
                            ? reservation && reservation->holder().job == task.job.id && request.booking.empty()
                            : booking->second.serves(task) && booking->second.span.contains(slurm_.now) &&
                                  (request.booking.empty() || request.booking == booking->second.request.name);
    require(Promise::reservation, is_own,
            [&] { return fmt::format("job {} was released without a reservation of its own", task.job.id.text()); });
    // Guaranteed GPUs are a booking, and may end sooner than the runtime like any other.
    if (!is_own || booking != bookings_.end() || reservation->payer.team || request.best_effort)
        return;
    const auto runtime = request.time_min.value_or(request.time_limit.value_or(config_.default_runtime));
    // A heterogeneous job's guarantee is the shortest of its components', and another one may be in a booking.
    const auto covered = task.job.leader != 0 ? ledger_.find(grant.run)->guarantee : grant.guarantee;
    require(Promise::guarantee, covered >= slurm_.now + runtime,
            [&] { return fmt::format("the lease of job {} is shorter than its runtime", task.job.id.text()); });
}

void Promises::check_capacity() const {
    for (const auto& node : slurm_.seen.cluster.nodes) {
        auto load = slurm_.in_use(node);
        for (const auto& [id, task] : slurm_.tasks)
            for (const auto& share : task.released() ? slurm_.wanted_by(task) : Placement{})
                load += share.node == node.name ? node.load_of(share) : Load{};
        require(Promise::capacity, load.fits(node.capacity()),
                [&] { return fmt::format("more jobs were released to {} than it holds", node.name); });
        for (const auto& [first_id, first] : bookings_) {
            const Time time = std::max(slurm_.now, first.span.start);
            int gpus = 0;
            for (const auto& [id, booking] : bookings_)
                gpus += booking.span.contains(time) ? gpus_on(ledger_.find(id)->placement, node.name) : 0;
            require(Promise::capacity, gpus <= total_of(node.gpus),
                    [&] { return fmt::format("{} is overbooked at {}", node.name, utc_text(time)); });
        }
    }
}

void Promises::check_reasons(const Memory& memory) const {
    for (const auto& [id, task] : slurm_.tasks) {
        const auto& job = task.job;
        // While Slurm starts it or clears it away, the reason is Slurm's.
        if (!task.waits_for_gpus() || task.released() || job.completing)
            continue;
        const auto* reason = memory.reasons.of(id);
        const bool says_why = !reason
                                  ? job.reason == (job.not_before > slurm_.now ? "BeginTime" : "JobArrayTaskLimit")
                                  : job.reason.starts_with(cut(reason->column(), ':').first) && !reason->detail.empty();
        require(Promise::reason, says_why && job.reason.size() <= 120,
                [&] { return fmt::format("job {} waits with the reason '{}'", job.id.text(), job.reason); });
    }
}

void Promises::check(const Memory& memory) {
    check_bookings();
    check_access();
    check_jobs(memory);
    check_accounts();
}

void Promises::check_jobs(const Memory& memory) const {
    check_capacity();
    check_reasons(memory);
}

void Promises::check_last_reasons(const Memory& memory) const {
    for (const auto& [id, reason] : memory.reasons.by_job)
        require(Promise::reason, !reason->waiting_helps, [&id = id, &reason = *reason] {
            return fmt::format("job {} waits for ever, but is told that waiting helps: {}", id.text(), reason.line());
        });
}

void Promises::check_all_closed() const {
    for (const auto& [id, reservation] : ledger_.reservations())
        require(Promise::charge, reservation.is_quota(),
                [id = id] { return fmt::format("reservation {} was never closed", id); });
}

void Promises::time_passes(Time next) {
    for (const auto& [id, booking] : bookings_)
        require(Promise::booking, next <= due_time(booking), [&, id = id, &booking = booking] {
            return fmt::format("booking {} has room for job {}, which was due by {}", id,
                               booking.waiter.value_or(JobId{}).text(), utc_text(due_time(booking)));
        });
    for (const auto& debt : debts_)
        require(Promise::stop, next <= debt.due,
                [&] { return fmt::format("stopping job {} let no waiting job start", debt.victim.text()); });
}

} // namespace gpuresv::sim
