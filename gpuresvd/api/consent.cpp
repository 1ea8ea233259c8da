#include "gpuresvd/api/consent.h"

#include "common/decide/waiting.h"
#include "gpuresvd/service/record_json.h"

#include <algorithm>
#include <fmt/core.h>
#include <variant>

namespace gpuresv {
namespace {

constexpr Duration time_to_confirm = 2min;

// A job that names a series waits for its current or next booking, so cancelling later ones does not affect it.
bool waits_for(const Schedule& schedule, Demands& demands, const Job& job, const LedgerCache::List& bookings) {
    const auto& request = job.state->request;
    const auto workspace = schedule.config.workspace_of(request);
    const bool named = !request.booking.empty();
    if (std::none_of(bookings.begin(), bookings.end(), [&](const Reservation* booking) {
            return booking->serves(job.user, workspace) && booking->span.end > job.not_before &&
                   (!named || booking->answers_to(request.booking));
        }))
        return false;
    auto submitter = job.submitter;
    submitter.groups = schedule.people(job.user).groups;
    const auto* demand = std::get_if<Demand>(&demands.of(request, submitter, schedule.config));
    if (!demand || demand->best_effort)
        return named;
    const auto usable =
        matching_bookings(schedule.ledger.bookings_for(job.user, workspace), {request, *demand, job.user, workspace},
                          schedule.config, std::max(schedule.now, job.not_before))
            .usable;
    return usable.empty()
               ? named
               : std::find_first_of(usable.begin(), usable.end(), bookings.begin(), bookings.end()) != usable.end();
}

} // namespace

Json with_price(Json answer, const Arguments& given, const PriceAfter& price_after) {
    const Su price = price_after(0s);
    // Both are compared and named as answers give them, because two rounded prices could read the same.
    if (const auto most = given.amount("max_price"); most && to_number(price) > *most)
        throw denied("price_too_high",
                     fmt::format("The price is now {} SU, and you agreed to at most {} SU. Nothing was changed.",
                                 to_number(price), *most));
    answer.set("price", su_json(price));
    if (given.flag("dry_run")) {
        Su highest = price;
        for (Duration delay = 1s; delay <= time_to_confirm; ++delay)
            highest = std::max(highest, price_after(delay));
        answer.set("max_price", su_json(highest));
    }
    return answer;
}

Json with_price(Json answer, const Arguments& given, Su price) {
    return with_price(std::move(answer), given, [price](Duration) { return price; });
}

AffectedJobs::AffectedJobs(const Schedule& schedule, const LedgerCache::List& bookings) {
    for (const auto* booking : bookings)
        for (const auto* run : schedule.runs_in(*booking))
            for (const auto& link : run->chain)
                if (link.booking == booking->id)
                    (link.span.start <= schedule.now ? stopped_ : shortened_).insert(run->job);
    std::erase_if(shortened_, [&](const JobId& job) { return stopped_.contains(job); });

    std::set<JobId> released;
    for (const auto& [id, run] : schedule.ledger.runs())
        released.insert(run.job);
    Demands demands;
    demands.begin_pass(schedule);
    for (const auto& job : schedule.seen.jobs)
        if (job.phase == Job::Phase::pending && job.state && !released.contains(job.id) &&
            waits_for(schedule, demands, job, bookings))
            waiting_.insert(job.id);
}

Json AffectedJobs::added_to(Json answer, const Arguments& given) const {
    const auto confirmed = given.texts("stops");
    for (const auto& job : stopped_)
        if (given.has("stops") && !contains(confirmed, job.text()))
            throw denied_for_now("jobs_changed",
                                 "Job " + job.text() + " has started in this booking meanwhile. Nothing was changed.");
    return answer.set("stops", array_of(stopped_, &JobId::text))
        .set("shortened_jobs", array_of(shortened_, &JobId::text))
        .set("waiting_jobs", array_of(waiting_, &JobId::text));
}

} // namespace gpuresv
