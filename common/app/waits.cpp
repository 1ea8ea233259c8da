#include "common/app/waits.h"

#include "common/decide/wait_messages.h"

namespace gpuresv::app {
namespace {

constexpr Duration slow_answer = 3s;

} // namespace

Refusal outage(const std::string& cause) { return unavailable("The reservation app cannot be used: " + cause + '.'); }

void await_answer(Pass& pass, const Job& job, Time since) {
    if (const auto& problem = pass.memory.app.problem(); !problem.empty())
        pass.verdicts.explain(job, app_unavailable(pass, outage(problem)));
    else if (pass.due(since + slow_answer))
        pass.verdicts.explain(job, app_unavailable(pass, outage("it is slow to answer")));
    else
        pass.verdicts.keep_reason(job, {Code::WaitingInQueue, "the reservation app is being asked",
                                        "The reservation app is being asked about this job. That takes a moment."});
}

bool knows_bookings_of(Pass& pass, const Waiting& job) {
    auto& app = pass.memory.app;
    const auto number = job.job->id.number;
    if (!pass.config.app || (app.checked_jobs.contains(number) && app.problem().empty()))
        return true;
    Time since = pass.now;
    if (app.problem().empty())
        since = app.new_jobs
                    .try_emplace(number, NewJob{job.job->user, job.person->name, !job.request().booking.empty(), since})
                    .first->second.since;
    await_answer(pass, *job.job, since);
    return false;
}

} // namespace gpuresv::app
