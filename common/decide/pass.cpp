#include "common/decide/pass.h"

#include "common/calendar/placing.h"

namespace gpuresv {
namespace {

// Or a booking might move onto the cores and memory that somebody is being stopped for.
void claim_beyond_share(Board& board, const Reservation& booking, const Placement& cleared) {
    auto slots = board.slots(cleared);
    for (auto& [node, load] : slots)
        load = load.beyond(
            booking_load(board.cluster().nodes[node], booking.gpu_class(), load.gpu_total(), booking.shape));
    board.calendar.add(slots, Claim::plan, format_as(booking.id), booking.span.from(board.now));
}

} // namespace

Pass::Pass(const World& world, Books& ledger, Memory& remembered)
    : Board(world, ledger, remembered.plans), memory(remembered), verdicts(*this),
      clearings(std::exchange(remembered.clearings, {})) {
    memory.demands.begin_pass(world);
    for (const auto& [id, run] : books.runs())
        runs_[run.job] = id;
    for (const auto& [id, clearing] : clearings) {
        being_cleared.insert(clearing.booking);
        if (const auto* booking = books.find(clearing.booking))
            claim_beyond_share(*this, *booking, clearing.nodes);
    }
}

bool Pass::due(Time time) {
    if (time > now)
        decisions.wake_at = std::min(decisions.wake_at, time);
    return time <= now;
}

bool Pass::due_to_harm(Time time) {
    if (time <= now && !seen_in_part)
        return true;
    decisions.whole_queue_at = std::min(decisions.whole_queue_at, std::max(time, now));
    decisions.wake_at = std::min(decisions.wake_at, decisions.whole_queue_at);
    return false;
}

bool Pass::knows_job(std::uint32_t number) const {
    const auto next = seen.jobs_from({number, {}});
    return !next.empty() && next.front().id.number == number;
}

const Workspace* Pass::workspace(const std::string& name) {
    return config.app ? &app_workspaces_.try_emplace(name, Workspace{.name = name}).first->second
                      : config.workspace(name);
}

const Run* Pass::run_of(const JobId& id) const {
    const auto found = runs_.find(id);
    return found == runs_.end() ? nullptr : books.find(found->second);
}

std::vector<const Run*> Pass::all_runs() const {
    std::vector<const Run*> runs;
    for (const auto& [id, run] : books.runs())
        runs.push_back(&run);
    return runs;
}

Bookings Pass::near_bookings() {
    if (const Time next = books.timetable().first_start_after(now + lead()); next < never)
        due(next - lead());
    auto bookings = books.timetable().starting_by(now + lead());
    std::copy_if(books.unlisted().begin(), books.unlisted().end(), std::back_inserter(bookings),
                 [](const Reservation* reservation) { return reservation->is_booking(); });
    std::sort(bookings.begin(), bookings.end(), [](auto* left, auto* right) { return left->id < right->id; });
    return bookings;
}

void Pass::announce(const Run& run, Code code, const std::string& message) {
    if (!run.deadline || !lost_stops.contains(run.id))
        tell(run, code, message);
    // A batch job's own node writes the line into its output.
    const auto* observed = job(run.job);
    if (observed && observed->interactive)
        decisions.notices.emplace_back(observed->record, Reason{code, "", message}.line());
}

void Pass::order(const Job& job, Order order) {
    order.attempt = job.attempt;
    decisions.orders.push_back({job.id, job.record, std::move(order), job.user});
}

} // namespace gpuresv
