#include "common/decide/pass.h"

namespace gpuresv {

Pass::Pass(const World& world, LedgerCache& cache, LedgerBackend& kept_by, const std::vector<Plan>& plans,
           PendingReasons::Memory& told)
    : Schedule(world, cache, plans), backend(kept_by), timers(world), reasons(*this, told) {
    for (const auto& [id, run] : ledger.runs())
        runs_[run.job] = id;
}

bool Pass::knows_job(std::uint32_t number) const {
    const auto next = seen.jobs_from({number, {}});
    return !next.empty() && next.front().id.number == number;
}

const Run* Pass::run_of(const JobId& id) const {
    const auto found = runs_.find(id);
    return found == runs_.end() ? nullptr : ledger.find(found->second);
}

std::vector<const Run*> Pass::all_runs() const {
    std::vector<const Run*> runs;
    for (const auto& [id, run] : ledger.runs())
        runs.push_back(&run);
    return runs;
}

Bookings Pass::watch_near_bookings() {
    if (const Time next = ledger.timetable().first_start_after(now + lead()); next < never)
        timers.set(next - lead());
    auto bookings = ledger.timetable().starting_by(now + lead());
    std::copy_if(ledger.unlisted().begin(), ledger.unlisted().end(), std::back_inserter(bookings),
                 [](const Reservation* reservation) { return reservation->is_booking(); });
    std::sort(bookings.begin(), bookings.end(), [](auto* left, auto* right) { return left->id < right->id; });
    return bookings;
}

void Pass::order(const Job& job, Order order, const JobId& task) {
    order.attempt = job.attempt;
    decisions_.orders.push_back({task, task == job.id ? job.record : 0, std::move(order), job.user});
}

void Pass::show_at_terminal(const JobId& id, const std::string& line) {
    if (const auto* observed = job(id); observed && observed->interactive)
        decisions_.notices.emplace_back(observed->record, line);
}

void Pass::announce(const Run& run, Code code, const std::string& message) {
    tell(run, code, message);
    show_at_terminal(run.job, Reason{code, "", message}.line());
}

Decisions Pass::finish() {
    reasons.remember();
    decisions_.wake_at = timers.next();
    decisions_.whole_queue_at = timers.next_full_read();
    return std::move(decisions_);
}

} // namespace gpuresv
