#include "common/gate/submission.h"

#include "common/gate/routing.h"
#include "common/policy/prices.h"
#include "common/request/infeasible.h"

#include <fmt/core.h>

namespace gpuresv {
namespace {

Answer refused(const Reason& reason) { return {reason, reason.line()}; }
Answer refused(Code code, const std::string& detail) { return refused(Reason{code, "", detail}); }

Bookings pointers_to(const std::vector<Reservation>& bookings) {
    Bookings pointers;
    for (const auto& booking : bookings)
        pointers.push_back(&booking);
    return pointers;
}

std::string lease_forecast(const Snapshot& site, const Option& option, const std::string& workspace, Interval covered) {
    const auto& config = site.config;
    const auto* rules = config.workspace(workspace);
    const Interval span{
        covered.end,
        covered.start + option.lease_length(config, rules ? site.cluster.longest_lease(rules->max_lease) : forever)};
    const auto gpus =
        option.shape.whole_nodes ? GpuCounts{{option.shape.gpu_class, gpus_asked(option)}} : option.shape.total;
    const auto lease = fmt::format("a lease of {} for {}", gpus_text(gpus), duration_text(span.length()));
    return config.app ? lease + " from the reservation app"
                      : lease + ", costing up to " + su_text(price(pricing_of(gpus, config), span, config.zone));
}

std::string forecast(const Applicant& job, const Matches& matches, const Snapshot& site, Time now) {
    const auto& config = site.config;
    const auto& option = job.demand.options.front();
    if (job.demand.best_effort)
        return "This job is best-effort: free of charge, with no guarantee.";
    if (matches.usable.empty() && !config.leases)
        return "No booking matches this job and leases are off, so it waits until one does.";
    if (matches.usable.empty())
        return fmt::format("{}This job will take {}; it is guaranteed for that long.",
                           matches.problem ? "Your booking is too small for it. " : "",
                           lease_forecast(site, option, job.workspace, {now, now}));
    const auto& booking = *matches.usable.front();
    if (booking.is_quota())
        return "This job will use its workspace's guaranteed GPUs if they have room, guaranteed while it runs and paid "
               "by the pool.";
    const auto span = booking.span.from(now);
    const auto line = fmt::format("This job will use {}, guaranteed until that ends", booking.summary(config.zone));
    if (!job.request.booking.empty() || !config.leases || config.app || option.runtime <= span.length())
        return line + ", at no extra cost.";
    return fmt::format("{}, and then {}, if one can be had.", line, lease_forecast(site, option, job.workspace, span));
}

} // namespace

Answer check_submission(const Submission& job, const Snapshot* snapshot, const BookingSource& bookings, Time now) {
    const auto& request = job.request;
    if (!job.slurm_reservation.empty())
        return refused(Code::NoReservation,
                       "Slurm's reservation " + quote(job.slurm_reservation) +
                           " does not keep its jobs to its own nodes, so it cannot be used with GPUs. Drop "
                           "--reservation to take a lease.");
    if (job.scrontab)
        return refused(Code::RequestInfeasible,
                       "A scrontab job cannot be given GPUs. Let it run sbatch to submit the GPU job.");
    if (job.immediate)
        return refused(Code::RequestInfeasible,
                       "A GPU job needs a moment to get its reservation. Write --immediate=10 instead of --immediate.");
    if (!snapshot)
        return {
            std::nullopt,
            Reason{Code::ServiceUnavailable, "",
                   "gpuresv does not answer. This job is safe: it is held, and goes on by itself when gpuresv is back."}
                .line()};

    const auto& config = snapshot->config;
    if (!knows_partitions(snapshot->cluster, request))
        return {};
    auto resolved =
        resolve(request, snapshot->sample ? *snapshot->sample : snapshot->cluster, config, Search::first_option);
    if (snapshot->sample && std::holds_alternative<Reason>(resolved))
        resolved = resolve(request, snapshot->cluster, config, Search::first_option);
    if (const auto* reason = std::get_if<Reason>(&resolved))
        return refused(*reason);
    if (request.booking.empty() && !job.at_terminal && !job.test_only)
        return {};
    const auto all = resolve(request, snapshot->cluster, config);
    const auto workspace = config.workspace_of(request);
    const Applicant applicant{request, std::get<Demand>(all), job.user, workspace};
    if (!request.booking.empty() && applicant.demand.best_effort)
        return refused(Code::NoReservation,
                       "A best-effort job uses no booking. Drop --reservation, or do not make it best-effort.");
    const auto known = bookings(job.user, config.workspace(workspace) ? workspace : "");
    const auto matches = matching_bookings(pointers_to(known), applicant, config, now);
    // It may have been booked in the app a moment ago.
    if (config.app && matches.problem && matches.problem->code == Code::NoReservation)
        return {std::nullopt,
                job.at_terminal ? "The reservation app is asked for that booking; 'gpuresv why' tells more." : ""};
    if (!request.booking.empty() && matches.problem)
        return refused(*matches.problem);
    Answer answer;
    if (job.test_only && !matches.usable.empty() && !applicant.demand.best_effort)
        answer.booking_opens = matches.usable.front()->span.start;
    if (job.at_terminal)
        answer.text = (applicant.demand.best_effort_ignored ? "OptionIgnored: best-effort is not offered here. " : "") +
                      forecast(applicant, matches, *snapshot, now);
    return answer;
}

std::optional<std::string> named_booking(const Submission& job, const Snapshot* snapshot,
                                         const BookingSource& bookings) {
    if (job.request.booking.empty() || !snapshot)
        return std::nullopt;
    const auto workspace = snapshot->config.workspace_of(job.request);
    for (const auto& booking : bookings(job.user, snapshot->config.workspace(workspace) ? workspace : ""))
        if (booking.answers_to(job.request.booking))
            return booking.title();
    return std::nullopt;
}

std::optional<Answer> check_gpuless(const Submission& job, const Snapshot* snapshot, const BookingSource& bookings) {
    const auto& request = job.request;
    const auto advice = "but asks for no GPU. Add --gres=gpu:1, or drop the option.";
    if (request.best_effort || request.no_overstay)
        return refused(Code::NoGpuRequest, fmt::format("This job has --gpuresv-{} {}",
                                                       request.best_effort ? "best-effort" : "no-overstay", advice));
    if (const auto title = named_booking(job, snapshot, bookings))
        return refused(Code::NoGpuRequest, fmt::format("This job names {} with --reservation {}", *title, advice));
    return std::nullopt;
}

} // namespace gpuresv
