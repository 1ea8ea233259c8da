#include "common/request/matching.h"

#include <fmt/core.h>

namespace gpuresv {
namespace {

constexpr std::size_t most_near_misses = 3;

bool in_class(const Option& option, const Reservation& booking) {
    return option.shape.gpu_class == booking.gpu_class() && option.shape.total.size() <= 1;
}

std::string near_misses(const Bookings& bookings, const std::string& workspace, const Zone& zone) {
    Names listed;
    for (const auto* booking : bookings)
        if (listed.size() < most_near_misses && !booking->is_quota())
            listed.push_back(
                booking->summary(zone) +
                (booking->booking().name.empty() ? "" : " named " + quote(booking->booking().name)) +
                (booking->payer.workspace == workspace ? "" : ", with --account=" + booking->payer.workspace));
    return listed.empty() ? " You have no bookings; make one with 'gpuresv book'."
                          : " You can use " + join(listed, "; ") + '.';
}

Reason no_such_booking(const Bookings& bookings, const Applicant& job, const Zone& zone) {
    const auto& name = job.request.booking;
    Bookings namesakes;
    Names names;
    for (const auto* booking : bookings) {
        names.push_back(booking->booking().name);
        if (booking->answers_to(name))
            namesakes.push_back(booking);
    }
    std::erase(names, "");
    const auto problem = namesakes.empty()
                             ? fmt::format("You have no booking {} that is open or still to come.{}", quote(name),
                                           suggestion(name, names))
                             : fmt::format("Booking {} is of another class or workspace than this job.", quote(name));
    return {Code::NoReservation, fmt::format("no booking {} for this job; waiting will not help", quote(name)),
            problem + near_misses(namesakes.empty() ? bookings : namesakes, job.workspace, zone) +
                " Without --reservation the job takes a lease.",
            false};
}

Reason too_small(const Reservation& booking, const Option& option, bool may_lease) {
    const int gpus = gpus_asked(option);
    const auto holds =
        booking.booking().per_user > 0 && gpus > booking.booking().per_user
            ? fmt::format("allows each user {}", counted(booking.booking().per_user, "GPU"))
            : fmt::format("holds {} on {}", gpus_text(booking.gpus), counted(booking.shape.nodes, "node"));
    const auto summary = fmt::format("it asks for {} on {}, and {} {}", counted(gpus, "GPU"),
                                     counted(option.shape.nodes, "node"), booking.title(), holds);
    return {
        Code::ReservationTooSmall, summary,
        fmt::format("The booking is too small for this job: {}. {}", summary,
                    may_lease ? "The job takes a lease instead, which costs extra." : "Ask for less, or book more."),
        may_lease};
}

} // namespace

int gpus_asked(const Option& option) {
    if (!option.shape.whole_nodes)
        return total_of(option.shape.total);
    int fewest = largest_count;
    option.need.candidates.each([&](const Slot& slot) { fewest = std::min(fewest, slot.load.gpu_total()); });
    return fewest * option.shape.nodes;
}

bool suits(const Option& option, const Reservation& booking) {
    const int gpus = gpus_asked(option);
    if (!in_class(option, booking) || gpus > booking.gpu_total() ||
        (booking.booking().per_user > 0 && gpus > booking.booking().per_user))
        return false;
    return booking.is_quota() ||
           (option.shape.nodes <= booking.shape.nodes &&
            divide_up(gpus, option.shape.nodes) <= divide_up(booking.gpu_total(), booking.shape.nodes));
}

Matches matching_bookings(const Bookings& bookings, const Applicant& job, const Config& config, Time now) {
    const auto& options = job.demand.options;
    const bool named = !job.request.booking.empty();
    Matches matches;
    for (const auto* booking : bookings) {
        // Guaranteed GPUs that have yet to come free are not waited for.
        const Time in_reach = booking->span.start - (booking->is_quota() ? 0s : config.wait_horizon);
        if (!named && in_reach >= matches.next_in_reach)
            continue;
        const auto option =
            std::find_if(options.begin(), options.end(), [&](const Option& one) { return in_class(one, *booking); });
        if (!booking->serves(job.user, job.workspace) || booking->span.end <= now || option == options.end() ||
            (named && !booking->answers_to(job.request.booking)))
            continue;
        if (!named && in_reach > now)
            matches.next_in_reach = in_reach;
        else if (std::any_of(option, options.end(), [&](const Option& one) { return suits(one, *booking); }))
            matches.usable.push_back(booking);
        else if (named || !booking->is_quota())
            matches.problem = too_small(*booking, *option, !named && config.leases);
    }

    const auto order = [&](const Reservation* booking) {
        return std::tuple{std::max(now, booking->span.start), booking->is_quota(), booking->payer.team,
                          booking->span.end, booking->id};
    };
    std::sort(matches.usable.begin(), matches.usable.end(),
              [&](auto* left, auto* right) { return order(left) < order(right); });
    if (!matches.usable.empty())
        matches.problem.reset();
    else if (named && !matches.problem)
        matches.problem = no_such_booking(bookings, job, config.zone);
    // A name means the current booking of a series, or else the next.
    if (named && !matches.usable.empty())
        std::erase_if(matches.usable, [&, first = std::max(now, matches.usable.front()->span.start)](auto* booking) {
            return booking->span.start > first;
        });
    return matches;
}

Reason leases_are_off(const Bookings& bookings, const std::string& workspace, const Zone& zone, bool one_is_to_come) {
    return {Code::NoReservation, "leases are off here, and no booking matches; it waits until one does",
            "Leases are off on this cluster, and no booking of this job's class and workspace is open or about to be. "
            "It starts when one is." +
                near_misses(bookings, workspace, zone),
            one_is_to_come};
}

Reason best_effort_is_off() {
    return {Code::OptionIgnored, "best-effort is not offered here",
            "--gpuresv-best-effort is not offered on this cluster. The job takes a booking or a lease instead, and is "
            "charged for it."};
}

} // namespace gpuresv
