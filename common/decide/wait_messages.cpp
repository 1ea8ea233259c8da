#include "common/decide/messages.h"

#include "common/policy/workspace_rules.h"
#include "common/request/infeasible.h"
#include "common/request/matching.h"

#include <fmt/core.h>

namespace gpuresv {
namespace {

constexpr std::size_t most_jobs_listed = 8;

// Estimates slide with the clock. Rounded, they do not rewrite the message every second.
Time rounded(const World& world, Time time) {
    const Duration step = time - world.now > 2h ? 10min : 1min;
    return time + (step - time.time_since_epoch() % step) % step;
}

Reason estimated(const World& world, Reason reason, std::optional<Time> start) {
    if (!start)
        return reason;
    reason.estimated_start = rounded(world, *start);
    reason.summary += "; start by " + world.zone().text(*reason.estimated_start);
    reason.detail +=
        fmt::format(" It should start by {}, or sooner if jobs end early.", world.zone().text(*reason.estimated_start));
    return reason;
}

// Leaves time to submit again, and changes less often the further off the window is.
Duration longest_time_before(Time window, Time now) {
    const auto left = window - now - 15s;
    const Duration step = left > 6h ? 1h : left > 30min ? 5min : 1min;
    return std::max(0s, left - left % step);
}

Reason lease_denied(const World& world, const Refusal& refusal) {
    const auto outlook = !refusal.retryable   ? "waiting will not help"
                         : refusal.not_before ? "clears at " + world.zone().text(*refusal.not_before)
                                              : "retrying";
    const auto advice = !refusal.retryable   ? "Waiting will not help."
                        : refusal.not_before ? "The job starts by itself then."
                                             : "The job is retried by itself.";
    return {Code::OnDemandLeaseDenied, fmt::format("{}; {}", public_summary(refusal), outlook),
            fmt::format("A lease was denied. {} {}", refusal.what(), advice), refusal.retryable, refusal.not_before};
}

} // namespace

Reason waiting_for_booking(const World& world, const Reservation& booking) {
    return {Code::WaitingForReservation, booking.summary(world.zone()),
            fmt::format("This job waits for {}, and starts by itself when that opens. Waiting is free.",
                        booking.summary(world.zone())),
            true, booking.span.start};
}

Reason booking_full(const Schedule& schedule, const Reservation& booking, Uid user, bool may_lease) {
    Names jobs;
    int own_gpus = 0;
    for (const auto* run : schedule.runs_in(booking)) {
        own_gpus += run->payer.user == user ? total_of(run->gpus) : 0;
        if (jobs.size() <= most_jobs_listed)
            jobs.push_back(jobs.size() < most_jobs_listed ? run->job.text() : "...");
    }
    const auto holders =
        jobs.empty() ? "jobs that are about to start" : (jobs.size() == 1 ? "job " : "jobs ") + join(jobs);
    const auto limit = booking.booking().per_user > 0 && own_gpus > 0
                           ? fmt::format(", and allows each user {}", counted(booking.booking().per_user, "GPU"))
                           : "";
    return {Code::ReservationFull,
            fmt::format("{} is held by {}{}", booking.title(), holders, may_lease ? "; trying for a lease" : ""),
            fmt::format("Your {} is held by {}{}. {}", booking.summary(schedule.zone()), holders, limit,
                        may_lease
                            ? "This job tries for a lease instead, which costs extra; --reservation would make it wait."
                            : "This job starts when there is room in it.")};
}

Reason booking_ends_first(const Reservation& booking, bool may_lease) {
    const auto summary = fmt::format("{} ends before its GPUs could be cleared", booking.title());
    return {Code::ReservationFull, summary,
            fmt::format("Your {}. {}", summary,
                        may_lease ? "This job tries for a lease instead, which costs extra."
                                  : "Extend it, or book more time.")};
}

Reason goes_on_with_a_lease(const Job& job) {
    return {
        Code::ReservationEnded, "its booking is over; it goes on with a lease",
        fmt::format("This job was requeued, and the booking {} that it named is over. It goes on with a lease, which "
                    "costs extra, or in another booking of yours. To end it instead: scancel {}",
                    quote(job.state->request.booking), job.id.text())};
}

Reason booking_degraded(const Reservation& booking) {
    const auto summary = fmt::format("{} has lost GPUs that it needs", booking.title());
    return {Code::OnDemandAdmissionPaused, summary,
            fmt::format("The {}, because nodes are out of service. The job can use the booking when they return.",
                        summary)};
}

Reason booking_elsewhere(const Reservation& booking, const JobRequest& request) {
    return {
        Code::WaitingForNode, fmt::format("{} cannot move to the nodes that it allows", booking.title()),
        fmt::format(
            "The {} is on other nodes than {} allows, and those have no room for it. Drop that selection to start now.",
            booking.title(), selection_text(request))};
}

Reason booking_lacks_cores(const Reservation& booking, bool may_lease) {
    const auto share = booking.placement.empty() ? Share{} : booking.placement.front();
    const auto summary = fmt::format("it asks for more than the {} and {} MB a node of {}",
                                     counted(share.cores, "core"), share.memory, booking.title());
    return {Code::ReservationTooSmall, summary,
            fmt::format("This job does not fit: {}, and the rest of the node is promised to others. {}", summary,
                        may_lease ? "It takes a lease instead, which costs extra."
                                  : "It starts if that frees up; ask for fewer CPUs or less memory to start now.")};
}

Reason waiting_for_reclaim(const World& world, std::optional<Time> free) {
    if (!free || *free <= world.now)
        return {Code::WaitingForReclaim, "earlier jobs are leaving its nodes",
                "Earlier jobs are still leaving this job's nodes. It starts as soon as they are gone."};
    const auto until = world.zone().text(*free);
    return {
        Code::WaitingForReclaim, "overstaying jobs are being cleared for it until " + until,
        fmt::format("Jobs that overstay on its GPUs are being cleared for this job. It starts by itself by {}.", until),
        true, *free};
}

Reason waiting_for_maintenance(const Schedule& schedule, const Slots& slots, const Option& option,
                               std::optional<Time> start) {
    const Time begins = schedule.calendar.next(slots, claims::windows, schedule.now);
    Interval span{begins, begins};
    std::string what = "maintenance";
    for (const auto& window : schedule.seen.windows) {
        if (window.span.from(schedule.now).start == begins && window.span.end > span.end) {
            // A floating window slides with the clock.
            span = window.floating ? Interval{rounded(schedule, window.span.start), rounded(schedule, window.span.end)}
                                   : window.span;
            what = window.maintenance ? "maintenance" : "a Slurm reservation";
        }
    }
    const auto window = fmt::format("{} {}", what, schedule.zone().text(span));
    const auto longest = longest_time_before(begins, schedule.now);
    if (longest == 0s)
        return {Code::WaitingForMaintenance, window,
                fmt::format("Its nodes are set aside for {}. It starts by itself after that.", window), true, start};
    const auto time = slurm_duration_text(longest);
    return {Code::WaitingForMaintenance, fmt::format("--time={} would start now; {}", time, window),
            fmt::format("Its runtime of {} does not fit before {}, so it starts by itself after that. The longest that "
                        "would start now is --time={}; "
                        "with --time-min={} it would run right up to the window.",
                        duration_text(option.runtime), window, time, time),
            true, start};
}

Reason waiting_for_node(const World& world, const JobRequest& request, std::optional<Time> start) {
    return estimated(
        world,
        {Code::WaitingForNode, "the nodes that it allows are full; others are free",
         fmt::format("The nodes that {} allows are full, while others are free. Drop that selection to start sooner.",
                     selection_text(request))},
        start);
}

Reason waiting_in_queue(const World& world, const std::string& gpu_class, int ahead, std::optional<Time> start) {
    const bool by_priority = world.queue_order() == QueueOrder::priority;
    const int passed = ahead >= 1000 ? 1000 : ahead >= 100 ? 100 : planned_jobs;
    const auto position =
        ahead < planned_jobs ? fmt::format("position {}", ahead + 1) : fmt::format("beyond position {}", passed);
    return estimated(
        world,
        {Code::WaitingInQueue, fmt::format("{} in line for {} GPUs", position, gpu_class),
         fmt::format(
             "{} come first: this one is {}{} in line for {} GPUs. Waiting is free, and "
             "a shorter --time may fill a gap sooner. {}",
             by_priority ? "Jobs of higher priority" : "Earlier jobs", ahead < planned_jobs ? "at " : "", position,
             gpu_class,
             by_priority
                 ? "A higher QOS or a lower --nice moves it up, and 'gpuresv queue' shows what its priority is made of."
                 : "A job that has a booking goes first, and 'gpuresv queue' shows the line.")},
        start);
}

Reason cpu_job_first(const World& world, std::optional<Time> start) {
    return estimated(
        world,
        {Code::WaitingInQueue, "a job without GPUs comes first",
         "A job without GPUs comes before this one, and needs the cores or memory of the nodes that have free GPUs. "
         "Waiting is free, and a shorter --time may fill the gap before it."},
        start);
}

Reason waits_for_components() {
    return {
        Code::WaitingInQueue, "another component of this job cannot start yet",
        "The components of a heterogeneous job start together, and another one cannot start yet. Its reason says why."};
}

Reason shares_its_only_nodes() {
    return {Code::NoMatchingNode, "an earlier component takes the only nodes that suit this one",
            "Slurm starts the components of a heterogeneous job only on different nodes, and an earlier one takes the "
            "only nodes that suit this one. Send the earlier one to other nodes, or submit the two as one job.",
            false};
}

Reason owners_job_goes_first() {
    return {Code::WaitingInQueue, "another job of yours is about to start",
            "Another job of yours is about to start, and Slurm's limits may not allow both. This one is tried again "
            "as soon as that one runs.",
            true};
}

Reason best_effort_waits() {
    return {Code::WaitingInQueue, "best-effort jobs come last, and no GPUs are idle",
            "Best-effort jobs get only idle GPUs, and none that suit this one are. It starts when some are; nothing "
            "can be promised about when."};
}

Reason no_capacity(const World& world, const Option& option, std::optional<Time> start) {
    const auto gpus = gpus_text(gpus_asked(option), option.shape.gpu_class);
    return estimated(world,
                     {Code::OnDemandLeaseDenied, fmt::format("no capacity for {}; retrying", gpus),
                      fmt::format("There is no capacity for {} for {} now: GPUs, cores or memory are in use or booked. "
                                  "This job is first in line and is retried by itself.",
                                  gpus, duration_text(option.runtime))},
                     start);
}

Reason never_enough(const World& world, const Option& option, const std::string& kept) {
    return {
        Code::OnDemandLeaseDenied, fmt::format("it needs GPUs that are {}; waiting will not help", kept),
        fmt::format("This job does not fit beside the {} GPUs that are {}. Waiting will not help: ask for less, or {}.",
                    option.shape.gpu_class, kept, world.config.ask_staff()),
        false};
}

Reason app_unavailable(const World& world, const Refusal& outage) {
    return {Code::ServiceUnavailable, "the reservation app does not answer; this job is safe and goes on by itself",
            fmt::format("{} This job is safe, and goes on by itself. If that takes long, {}.", outage.what(),
                        world.config.ask_staff())};
}

Reason why_refused(const Schedule& schedule, const Job& job, const Refusal& refusal) {
    if (refusal.kind == Refusal::Kind::unavailable)
        return app_unavailable(schedule, refusal);
    if (refusal.kind != Refusal::Kind::not_found && refusal.code != "not_a_member")
        return lease_denied(schedule, refusal);
    auto detail = fmt::format("{} Waiting will not help: choose the workspace with --account.", refusal.what());
    if (const auto own = schedule.ledger.bookings_for(job.user, ""); !own.empty())
        detail += fmt::format(" You hold {} under --account={}.", own.front()->title(), own.front()->payer.workspace);
    return {Code::OnDemandLeaseRejected, "its owner or workspace is not known; waiting will not help, see gpuresv why",
            detail, false};
}

Reason nodes_out_of_service(const World& world, const JobRequest& request, const Option& option, bool selective) {
    const auto& gpu_class = option.shape.gpu_class;
    const int left = count_of(world.gpus_in_service(), gpu_class);
    const auto outlook = fmt::format("The job keeps its place and starts when they return; to learn when, {}.",
                                     world.config.ask_staff());
    if (selective && left >= gpus_asked(option))
        return {Code::NoMatchingNode,
                fmt::format("the nodes that {} allows are out of service", selection_text(request)),
                fmt::format("The {} nodes that {} allows are out of service. {} Drop that selection to use others.",
                            gpu_class, selection_text(request), outlook)};
    const auto summary =
        left == 0 ? fmt::format("no node with {} GPUs is in service", gpu_class)
                  : fmt::format("nodes that it needs are out of service, leaving {}", gpus_text(left, gpu_class));
    return {Code::OnDemandAdmissionPaused, summary + "; it keeps its place",
            fmt::format("Leases are paused for this job: {}. {}", summary, outlook)};
}

Reason booked_jobs_first(const World& world, const std::string& gpu_class, std::optional<Time> start) {
    return estimated(
        world,
        {Code::OnDemandAdmissionPaused, fmt::format("booked jobs are being placed on {} GPUs", gpu_class),
         fmt::format("Jobs with a booking are still being placed on {} GPUs, and go first. This job keeps its place.",
                     gpu_class)},
        start);
}

} // namespace gpuresv
