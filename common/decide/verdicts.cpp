#include "common/decide/verdicts.h"

#include "common/decide/pass.h"

namespace gpuresv {
namespace {

// More than Slurm takes between two passes. The others' turn comes then.
constexpr int most_reasons_written = 4000;

} // namespace

Verdicts::Verdicts(Pass& pass) : pass_(pass), verdicts_(pass.seen.jobs.size()) {
    auto earlier = pass_.memory.verdicts.begin();
    for (const auto& job : pass_.seen.jobs) {
        earlier =
            std::find_if(earlier, pass_.memory.verdicts.end(), [&](const auto& next) { return next.first >= job.id; });
        if (earlier != pass_.memory.verdicts.end() && earlier->first == job.id)
            verdict_of(job).reason = earlier->second;
    }
    std::erase_if(pass_.memory.noted, [&](const auto& noted) { return !pass_.knows_job(noted.first); });
}

void Verdicts::record(const Job& job, const Reason& reason) {
    pass_.books.append(Event{.time = pass_.now,
                             .user = job.user,
                             .workspace = pass_.config.workspace_of(job.state->request.account),
                             .job = job.id,
                             .code = reason.code,
                             .message = reason.detail});
    if (job.interactive)
        pass_.decisions.notices.emplace_back(job.record, reason.line());
}

void Verdicts::record_once(const Job& job, const Reason& reason, std::string_view topic) {
    if (pass_.memory.noted.emplace(job.id.number, topic).second)
        record(job, reason);
}

void Verdicts::write_reason(const Job& job, const std::string& column) {
    if (job.reason != column && ++reasons_written_ <= most_reasons_written)
        pass_.order(job, {.kind = Order::Kind::explain, .reason = column});
}

Verdicts::Verdict& Verdicts::verdict_of(const Job& job) {
    return verdicts_.at(static_cast<std::size_t>(&job - pass_.seen.jobs.data()));
}

void Verdicts::explain(const Job& job, const Reason& reason) {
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

void Verdicts::keep_reason(const Job& job, const Reason& first) {
    auto& verdict = verdict_of(job);
    verdict = {verdict.reason ? verdict.reason : std::make_shared<const Reason>(first), true};
}

void Verdicts::explain_as_slurm(const Job& job, const std::string& word) {
    if (!verdict_of(job).renewed)
        write_reason(job, word);
}

void Verdicts::remember() {
    pass_.memory.verdicts.clear();
    for (const auto& job : pass_.seen.jobs)
        if (auto& verdict = verdict_of(job); verdict.renewed)
            pass_.memory.verdicts.emplace_back(job.id, verdict.reason);
}

void Verdicts::note(const Job& job, const Reason& reason) { record_once(job, reason, name_of(reason.code)); }

} // namespace gpuresv
