#include "common/decide/pending_reasons.h"

#include "common/decide/messages.h"
#include "common/decide/pass.h"

namespace gpuresv {
namespace {

// More than Slurm takes between two passes. The others' turn comes then.
constexpr int most_reasons_written = 4000;

} // namespace

const Reason* PendingReasons::Memory::of(const JobId& job) const {
    const auto found =
        std::partition_point(by_job.begin(), by_job.end(), [&](const auto& entry) { return entry.first < job; });
    return found != by_job.end() && found->first == job ? found->second.get() : nullptr;
}

PendingReasons::PendingReasons(Pass& pass, Memory& memory)
    : pass_(pass), memory_(memory), entries_(pass.seen.jobs.size()) {
    auto earlier = memory_.by_job.begin();
    for (const auto& job : pass_.seen.jobs) {
        earlier = std::find_if(earlier, memory_.by_job.end(), [&](const auto& next) { return next.first >= job.id; });
        if (earlier != memory_.by_job.end() && earlier->first == job.id)
            entry_of(job).reason = earlier->second;
    }
    std::erase_if(memory_.noted, [&](const auto& noted) { return !pass_.knows_job(noted.first); });
}

void PendingReasons::record(const Job& job, const Reason& reason) {
    pass_.ledger.append(Event{.time = pass_.now,
                              .user = job.user,
                              .workspace = pass_.config.workspace_of(job.state->request),
                              .job = job.id,
                              .code = reason.code,
                              .message = reason.detail});
    pass_.show_at_terminal(job.id, reason.line());
}

void PendingReasons::record_once(const Job& job, const Reason& reason, std::string_view topic) {
    if (memory_.noted.emplace(job.id.number, topic).second)
        record(job, reason);
}

void PendingReasons::write_reason(const Job& job, const std::string& column, std::optional<Time> start) {
    // The plugin keeps the start in place, but forgets it when slurmctld restarts.
    const bool lacks_start = start > pass_.now + 1s && start != job.expected_start;
    if ((job.reason != column || lacks_start) && ++reasons_written_ <= most_reasons_written)
        pass_.order(job, {.kind = Order::Kind::explain, .reason = column, .expected_start = start});
}

PendingReasons::Entry& PendingReasons::entry_of(const Job& job) {
    return entries_.at(static_cast<std::size_t>(&job - pass_.seen.jobs.data()));
}

void PendingReasons::explain(const Job& job, const Reason& reason) {
    if (std::exchange(entry_of(job).renewed, true))
        return;
    auto& [shared, column] = reasons_[reason.detail];
    if (!shared || *shared != reason) {
        shared = std::make_shared<const Reason>(reason);
        column = reason.column();
    }
    auto& entry = entry_of(job).reason;
    // Each retry of a blocked job would otherwise tell it of the same limit again.
    if (reason.code == Code::BlockedBySlurm)
        record_once(job, reason, column);
    else if (entry ? entry->detail != reason.detail : job.state->reason != column)
        record(job, reason);
    entry = shared;
    write_reason(job, column, reason.estimated_start);
}

void PendingReasons::explain_by_other_components(const Job& job) {
    auto reason = waits_for_components();
    // Slurm numbers the components one after the other.
    for (const auto& other : pass_.seen.jobs_from({job.leader})) {
        if (other.leader != job.leader)
            break;
        if (const auto& entry = entry_of(other); entry.renewed && !entry.reason->waiting_helps)
            reason.waiting_helps = false;
    }
    explain(job, reason);
}

void PendingReasons::keep_reason(const Job& job, const Reason& first) {
    auto& entry = entry_of(job);
    entry = {entry.reason ? entry.reason : std::make_shared<const Reason>(first), true};
}

void PendingReasons::explain_as_slurm(const Job& job, const std::string& word) {
    if (!entry_of(job).renewed)
        write_reason(job, word);
}

void PendingReasons::remember() {
    memory_.by_job.clear();
    for (const auto& job : pass_.seen.jobs)
        if (auto& entry = entry_of(job); entry.renewed)
            memory_.by_job.emplace_back(job.id, entry.reason);
}

void PendingReasons::note(const Job& job, const Reason& reason) { record_once(job, reason, name_of(reason.code)); }

} // namespace gpuresv
