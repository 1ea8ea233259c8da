#include "common/ledger/book.h"
#include "common/calendar/moving.h"
#include "common/ledger/billing.h"
#include "common/policy/workspace_rules.h"
#include "common/request/infeasible.h"

#include <fmt/core.h>

namespace gpuresv {
namespace {

// "--start 09:00" typed a moment after nine still means now.
constexpr Duration start_tolerance = 60s;
constexpr std::size_t longest_name = 64;
constexpr std::size_t most_conflicts_listed = 10;

void check_name(const Schedule& schedule, const Reservation& booking) {
    const auto& name = booking.booking().name;
    if (name.empty())
        return;
    if (name.size() > longest_name || name != printable(name) || name != trim(name) ||
        name.find(',') != std::string::npos || name.find_first_not_of("0123456789") == std::string::npos ||
        name.starts_with(own_prefix))
        throw malformed(fmt::format("{} cannot be a booking's name. Use up to {} characters, without commas, not only "
                                    "digits and not beginning with {}.",
                                    quote(name), longest_name, own_prefix));
    for (const auto& window : schedule.seen.windows)
        if (window.name == name)
            throw denied("name_taken",
                         "Slurm already has a reservation called " + quote(name) + ". Choose another name.");
}

// The owner's running jobs that would move into the booking as it opens, and so are not in its way.
std::vector<const Run*> followers_of(const Schedule& schedule, const Reservation& booking) {
    std::vector<const Run*> followers;
    for (const auto& [id, run] : schedule.ledger.runs()) {
        const bool meets = booking.span.start == std::max(schedule.now, run.guarantee) ||
                           (run.on_lease() && booking.span.start == schedule.now);
        if (meets && !run.is_in_other_booking(booking.id, booking.span) && run.running() && !run.best_effort &&
            !run.stopping() && run.limit_end > booking.span.start && run.payer.user == booking.payer.user &&
            run.payer.workspace == booking.payer.workspace && run.gpus.size() == 1 &&
            run.gpus.front().gpu_class == booking.gpu_class())
            followers.push_back(&run);
    }
    return followers;
}

std::optional<Placement> place_around(Schedule& schedule, const Reservation& booking, const Run& anchor,
                                      const std::vector<const Run*>& followers) {
    auto placing = placement_request(schedule, booking);
    placing.around = schedule.slots(anchor.placement);
    placing.view = placing.view.skipping(anchor.id);
    auto& first = placing.around.front();
    int allowed = (booking.booking().per_user > 0 ? booking.booking().per_user : placing.gpus) - total_of(anchor.gpus);
    if (allowed < 0)
        return std::nullopt;
    for (const auto* other : followers) {
        const auto slots = schedule.slots(other->placement);
        if (other == &anchor || slots.size() != 1 || slots.front().node != first.node ||
            total_of(other->gpus) > allowed ||
            (first.load + slots.front().load).gpu_total() > placing.gpus / placing.shape.nodes)
            continue;
        allowed -= total_of(other->gpus);
        first.load += slots.front().load;
        placing.view = placing.view.skipping(other->id);
    }
    // Jobs that take more than their GPUs' share need room for that as well.
    return schedule.calendar.fits(placing.around, placing.span.until(anchor.limit_end), placing.view)
               ? place(schedule, placing)
               : std::nullopt;
}

std::optional<Placement> place_new(Schedule& schedule, const Reservation& booking) {
    const auto followers = followers_of(schedule, booking);
    for (const auto* anchor : followers)
        if (!schedule.slots(anchor->placement).empty())
            if (auto placement = place_around(schedule, booking, *anchor, followers))
                return placement;
    auto placing = placement_request(schedule, booking);
    if (auto placement = place_repacking(schedule, placing))
        return placement;
    placing.view.expects_returns = true;
    return schedule.gpus_in_service() == schedule.cluster().all_gpus() ? std::nullopt : place(schedule, placing);
}

// The refusal for a booking that finds no nodes, with the next slot that fits.
Refusal no_room(const Schedule& schedule, const Reservation& booking) {
    auto placing = placement_request(schedule, booking);
    Time next = earliest_start(schedule, placing);
    auto unhindered = placing;
    unhindered.view = placing.view.without(claims::too_slow_for_booking);
    const bool only_notice = place(schedule, unhindered).has_value();
    // The time by which overstayers could be gone slides with the clock, so leave time to type the command again.
    if (next < never && next > earliest_start(schedule, unhindered)) {
        const Time later = next + std::clamp<Duration>(schedule.config.notice / 4, 5s, 2min);
        placing.span = {later, later + placing.span.length()};
        next = earliest_start(schedule, placing);
    }
    const auto problem =
        fmt::format("There is no room for {} from {}{}.", gpus_text(booking.gpus), schedule.zone().text(booking.span),
                    only_notice ? ", because running jobs must be given notice first" : "");
    if (next == never)
        return denied_for_now("capacity_physical",
                              problem +
                                  " No later slot is known either, because nodes are out of service or set aside; " +
                                  schedule.config.ask_staff() + '.');
    return denied_for_now("capacity_physical",
                          fmt::format("{} The next slot that fits starts at {}.", problem, schedule.zone().text(next)),
                          next);
}

ReservationId add_booking(Schedule& schedule, const Person& person, Reservation booking) {
    booking.cost = price_of(booking, booking.span, schedule.zone());
    booking.edit_booking().idle_since = booking.span.start;
    if (auto refusal = check_rules(schedule, schedule.ledger, person, booking, booking.cost))
        throw std::move(*refusal);
    auto placement = place_new(schedule, booking);
    if (!placement)
        throw no_room(schedule, booking);
    booking.placement = std::move(*placement);
    const auto id = schedule.add(std::move(booking)).id;
    bill(schedule.ledger, id, {schedule.now, "booked", person.name});
    return id;
}

std::vector<cctz::civil_second> occurrences(const Zone& zone, Time first, const Repeat& repeat) {
    const auto local = zone.local(first);
    if (repeat.until < cctz::civil_day(local))
        throw malformed("--until lies before the first booking.");
    auto unmatched = repeat.skip;
    std::vector<cctz::civil_second> starts;
    for (cctz::civil_day day(local); day <= repeat.until; day += repeat.every_days) {
        if (std::erase(unmatched, day) == 0)
            starts.emplace_back(day.year(), day.month(), day.day(), local.hour(), local.minute(), local.second());
        if (starts.size() > longest_series)
            throw malformed(
                fmt::format("A series has at most {} bookings. Choose an earlier --until.", longest_series));
    }
    if (!unmatched.empty())
        throw malformed(fmt::format("--skip {} is not a day of this series.",
                                    utc_text(Zone().at(unmatched.front())).substr(0, 10)));
    if (starts.empty())
        throw malformed("--skip leaves nothing of this series.");
    return starts;
}

std::vector<ReservationId> add_series(Schedule& schedule, const Person& person, Reservation booking,
                                      const Repeat& repeat) {
    const Interval first = booking.span;
    std::vector<ReservationId> ids;
    std::optional<Refusal> first_refusal;
    Names conflicts;
    const auto starts = occurrences(schedule.zone(), first.start, repeat);
    check_count(schedule, person, starts.size());
    for (const auto local : starts) {
        const Time start =
            local == schedule.zone().local(first.start) ? first.start : schedule.zone().exactly_at(local);
        booking.span = {start, start + first.length()};
        try {
            ids.push_back(add_booking(schedule, person, booking));
            schedule.ledger.edit(ids.back()).edit_booking().series = ids.front();
        } catch (const Refusal& refusal) {
            if (refusal.kind != Refusal::Kind::denied)
                throw;
            first_refusal = first_refusal.value_or(refusal);
            conflicts.push_back(schedule.zone().text(start) + ": " + refusal.what());
        }
    }
    if (!first_refusal)
        return ids;
    const auto count = conflicts.size();
    conflicts.resize(std::min(count, most_conflicts_listed));
    throw Refusal(Refusal::Kind::denied, first_refusal->code,
                  fmt::format("Nothing was booked, because {} of the {} cannot be. Leave out days with --skip.\n{}{}",
                              count, starts.size(), join(conflicts, "\n"), count > conflicts.size() ? "\n..." : ""),
                  first_refusal->retryable);
}

std::string class_of(const Cluster& cluster, const BookingRequest& request) {
    const auto known = cluster.classes();
    if (request.gpu_class.empty() && known.size() == 1)
        return known.front();
    if (request.gpu_class.empty())
        throw malformed("Name a class with --class: " + join(known) + '.');
    if (!contains(known, request.gpu_class))
        throw denied("UnknownGpuClass", unknown_class(request.gpu_class, cluster).detail);
    return request.gpu_class;
}

int gpu_count(const BookingRequest& request) {
    const int nodes = std::max(1, request.nodes);
    const int gpus = request.gpus > 0 ? request.gpus : nodes * std::max(1, request.gpus_per_node);
    if (request.gpus_per_node > 0 &&
        (request.nodes > 0 ? gpus != nodes * request.gpus_per_node : gpus % request.gpus_per_node != 0))
        throw malformed(fmt::format("--gpus {} does not fit --gpus-per-node {}{}.", gpus, request.gpus_per_node,
                                    request.nodes > 0 ? fmt::format(" on --nodes {}", nodes) : ""));
    if (gpus < nodes)
        throw malformed(fmt::format("--gpus {} cannot be spread over --nodes {}.", gpus, nodes));
    return gpus;
}

bool could_ever_hold(const Cluster& cluster, const PlacementRequest& placing) {
    const auto enough = [&](int gpus, int nodes) {
        const auto needs = needs_of(cluster, placing, gpus);
        return std::any_of(needs.begin(), needs.end(), [&](const Need& need) {
            return nodes < need.nodes ? need.candidates.size() >= nodes : need.any().has_value();
        });
    };
    const int each = placing.gpus / placing.shape.nodes;
    return enough(each, placing.shape.nodes) && enough(each + 1, placing.gpus % placing.shape.nodes);
}

Refusal cannot_hold(const Cluster& cluster, const PlacementRequest& placing) {
    int nodes = 0;
    Node most;
    for (const auto& node : cluster.nodes) {
        if (const int gpus = count_of(node.gpus, placing.gpu_class); gpus > 0) {
            ++nodes;
            most.gpus = {{placing.gpu_class, std::max(gpus, total_of(most.gpus))}};
            most.cores = std::max(most.cores, node.cores * node.cpus_per_core);
            most.memory = std::max(most.memory, node.memory);
        }
    }
    const auto& shape = placing.shape;
    const auto asked = fmt::format("{}{}{}{}", gpus_text(placing.gpus, placing.gpu_class),
                                   shape.cpus > 0 ? fmt::format(", {} a node", counted(shape.cpus, "CPU")) : "",
                                   shape.memory > 0 ? fmt::format(", {} MB of memory a node", shape.memory) : "",
                                   shape.constraint.empty() ? "" : ", --constraint " + quote(shape.constraint));
    return denied(
        "RequestInfeasible",
        fmt::format(
            "No nodes could ever hold {} in this shape. The class has {} on {}, with at most {}, {} and {} MB each.{}",
            asked, counted(count_of(cluster.all_gpus(), placing.gpu_class), "GPU"), counted(nodes, "node"),
            counted(total_of(most.gpus), "GPU"), counted(most.cores, "CPU"), most.memory,
            cluster.topology.switches.empty() ? "" : " The nodes of a booking must also share a switch."));
}

Refusal not_bookable(const Schedule& schedule, const Reservation& booking, const Bookable& bookable) {
    const auto& named = booking.shape.partition;
    const auto open = bookable.names();
    const auto problem = !open.empty()
                             ? fmt::format("The partitions that you may book ({}) cannot hold {} in this shape.",
                                           join(open), gpus_text(booking.gpus))
                         : named.empty() ? std::string("There is no partition that you may book.")
                                         : fmt::format("You may not book partition {}.", quote(named));
    return denied(
        "partition_not_bookable",
        fmt::format("{} A partition must be open to bookings, and Slurm must let you run jobs in it with your "
                    "groups and account. If its MaxTime is under {}, the booking may be no longer than that. "
                    "See 'sinfo', or {}.",
                    problem, duration_text(short_partition), schedule.config.ask_staff()));
}

// The booking from `request.start` or now on, in a shape that the person's partitions could hold. It has no nodes yet.
Reservation draft_booking(const Schedule& schedule, const Person& person, const BookingRequest& request) {
    const auto& cluster = schedule.cluster();
    if (!request.partition.empty() &&
        (request.partition.find(',') != std::string::npos || cluster.managed_partitions(request.partition).empty()))
        throw malformed(fmt::format("--partition: {} is not one partition with GPUs that gpuresv manages.",
                                    quote(request.partition)));
    auto booking = shaped_booking(cluster, request);
    booking.payer = {request.workspace.empty() ? default_workspace_of(person, schedule.config)
                                               : schedule.config.workspace_of(request.workspace),
                     person.uid, person.name, request.team};
    booking.span.start = std::max(schedule.now, request.start.value_or(schedule.now));
    booking.span.end = booking.span.start + request.duration;
    if (const Bookable bookable(schedule, booking); bookable.is_restricted()) {
        try {
            booking.shape = shaped_booking(cluster, request, bookable).shape;
        } catch (const Refusal&) {
            throw not_bookable(schedule, booking, bookable);
        }
    }
    return booking;
}

} // namespace

void check_count(const Schedule& schedule, const Person& person, std::size_t more) {
    if (const auto held = schedule.ledger.bookings_for(person.uid, "").size(); held + more > most_bookings_per_user)
        throw denied_for_now(
            "too_many_bookings",
            fmt::format("One user may have at most {} bookings at a time. You have {}, and this is {} more.",
                        most_bookings_per_user, held, more));
}

void check_bookable(const Schedule& schedule, const Reservation& booking) {
    if (const auto placing = placement_request(schedule, booking);
        placing.bookable.is_restricted() && !could_ever_hold(schedule.cluster(), placing))
        throw not_bookable(schedule, booking, placing.bookable);
}

Time earliest_booking(const Schedule& schedule, const Person& person, const BookingRequest& request) {
    return earliest_start(schedule, placement_request(schedule, draft_booking(schedule, person, request)));
}

std::vector<ReservationId> book(Schedule& schedule, const Person& person, const BookingRequest& request) {
    if (request.duration <= 0s)
        throw malformed("--duration must be longer than 0.");
    if (request.start && *request.start < schedule.now - start_tolerance)
        throw malformed(fmt::format("The start, {}, is in the past.", schedule.zone().text(*request.start)));
    if (request.per_user > 0 && !request.team)
        throw malformed("--per-user needs --team.");
    if (request.repeat && !request.start)
        throw malformed("A series needs a fixed --start, not asap.");
    const auto workspace =
        request.workspace.empty() ? default_workspace_of(person, schedule.config) : request.workspace;
    if (auto refusal = check_membership(person, workspace, schedule.config))
        throw std::move(*refusal);

    auto booking = draft_booking(schedule, person, request);
    booking.created = schedule.now;
    booking.pricing = pricing_of(booking.gpus, schedule.config);
    booking.details = Booking{.name = request.name, .per_user = request.per_user, .keep = request.keep};
    check_name(schedule, booking);
    if (!request.repeat)
        check_count(schedule, person, 1);
    if (!request.start && !place_new(schedule, booking))
        if (const Time next = earliest_booking(schedule, person, request); next < never)
            booking.span = {next, next + request.duration};

    return request.repeat ? add_series(schedule, person, booking, *request.repeat)
                          : std::vector{add_booking(schedule, person, booking)};
}

Reservation shaped_booking(const Cluster& cluster, const BookingRequest& request, const Bookable& bookable) {
    PlacementRequest placing{.gpu_class = class_of(cluster, request),
                             .gpus = gpu_count(request),
                             .shape = {.cpus = request.cpus,
                                       .memory = request.memory,
                                       .constraint = request.constraint,
                                       .partition = request.partition},
                             .bookable = bookable};
    int widest = 1;
    for (const auto& node : cluster.nodes)
        widest = std::max(widest, count_of(node.gpus, placing.gpu_class));
    const int fixed = request.gpus_per_node > 0 ? placing.gpus / request.gpus_per_node : request.nodes;
    const int most = fixed > 0 ? fixed : std::min(placing.gpus, static_cast<int>(cluster.nodes.size()));
    for (placing.shape.nodes = fixed > 0 ? fixed : divide_up(placing.gpus, widest); placing.shape.nodes <= most;
         ++placing.shape.nodes)
        if (could_ever_hold(cluster, placing))
            return {.gpus = {{placing.gpu_class, placing.gpus}}, .shape = placing.shape};
    throw cannot_hold(cluster, placing);
}

} // namespace gpuresv
