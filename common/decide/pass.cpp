#include "common/decide/pass.h"

#include "common/calendar/placing.h"

namespace gpuresv {
namespace {

// More than Slurm takes between two passes. The others' turn comes then.
constexpr int most_reasons_written = 4000;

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
    : Board(world, ledger, remembered.plans), memory(remembered), clearings(std::exchange(remembered.clearings, {})),
      verdicts_(world.seen.jobs.size()) {
    auto earlier = memory.verdicts.begin();
    for (const auto& job : seen.jobs) {
        earlier = std::find_if(earlier, memory.verdicts.end(), [&](const auto& next) { return next.first >= job.id; });
        if (earlier != memory.verdicts.end() && earlier->first == job.id)
            verdict_of(job).reason = earlier->second;
    }
    memory.demands.begin_pass(world);
    for (const auto& [id, run] : books.runs())
        runs_[run.job] = id;
    for (const auto& [id, clearing] : clearings) {
        being_cleared.insert(clearing.booking);
        if (const auto* booking = books.find(clearing.booking))
            claim_beyond_share(*this, *booking, clearing.nodes);
    }
    std::erase_if(memory.noted, [&](const auto& noted) { return !knows_job(noted.first); });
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

void Pass::record(const Job& job, const Reason& reason) {
    books.append(Event{.time = now,
                       .user = job.user,
                       .workspace = config.workspace_of(job.state->request.account),
                       .job = job.id,
                       .code = reason.code,
                       .message = reason.detail});
    if (job.interactive)
        decisions.notices.emplace_back(job.record, reason.line());
}

void Pass::record_once(const Job& job, const Reason& reason, std::string_view topic) {
    if (memory.noted.emplace(job.id.number, topic).second)
        record(job, reason);
}

void Pass::write_reason(const Job& job, const std::string& column) {
    if (job.reason != column && ++reasons_written_ <= most_reasons_written)
        order(job, {.kind = Order::Kind::explain, .reason = column});
}

Pass::Verdict& Pass::verdict_of(const Job& job) {
    return verdicts_.at(static_cast<std::size_t>(&job - seen.jobs.data()));
}

void Pass::explain(const Job& job, const Reason& reason) {
    if (std::exchange(verdict_of(job).renewed, true))
        return;
    auto& [shared, column] = reasons_[reason.detail];
    if (!shared || *shared != reason) {
        shared = std::make_shared<const Reason>(reason);
        column = reason.column();
    }
    auto& verdict = verdict_of(job).reason;
    // Each retry of a blocked job would otherwise tell it of the same limit again.
    if (reason.code == Code::BlockedBySlurm)
        record_once(job, reason, column);
    else if (verdict ? verdict->detail != reason.detail : job.state->reason != column)
        record(job, reason);
    verdict = shared;
    write_reason(job, column);
}

void Pass::keep_reason(const Job& job, const Reason& first) {
    auto& verdict = verdict_of(job);
    verdict = {verdict.reason ? verdict.reason : std::make_shared<const Reason>(first), true};
}

void Pass::explain_as_slurm(const Job& job, const std::string& word) {
    if (!verdict_of(job).renewed)
        write_reason(job, word);
}

void Pass::remember_reasons() {
    memory.verdicts.clear();
    for (const auto& job : seen.jobs)
        if (auto& verdict = verdict_of(job); verdict.renewed)
            memory.verdicts.emplace_back(job.id, verdict.reason);
}

void Pass::note(const Job& job, const Reason& reason) { record_once(job, reason, name_of(reason.code)); }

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
