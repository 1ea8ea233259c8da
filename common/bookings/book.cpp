#include "common/bookings/book.h"

#include "common/bookings/booking_shape.h"
#include "common/calendar/repacking.h"
#include "common/charges/billing.h"
#include "common/rules/rules.h"

#include <fmt/core.h>

namespace gpuresv {
namespace {

// "--start 09:00" typed a moment after nine still means now.
constexpr Duration start_tolerance = 60s;
constexpr std::size_t longest_name = 64;
constexpr std::size_t most_conflicts_listed = 10;

void check_name(const Board& board, const Reservation& booking) {
    const auto& name = booking.name;
    if (name.empty())
        return;
    if (name.size() > longest_name || name != printable(name) || name != trim(name) ||
        name.find(',') != std::string::npos || name.find_first_not_of("0123456789") == std::string::npos ||
        name.starts_with(own_prefix))
        throw malformed(fmt::format("{} cannot be a booking's name. Use up to {} characters, without commas, not only "
                                    "digits and not beginning with {}.",
                                    quote(name), longest_name, own_prefix));
    for (const auto& window : board.seen.windows)
        if (window.name == name)
            throw denied("name_taken",
                         "Slurm already has a reservation called " + quote(name) + ". Choose another name.");
}

// The owner's running jobs that would move into the booking as it opens, and so are not in its way.
std::vector<const Run*> followers_of(const Board& board, const Reservation& booking) {
    std::vector<const Run*> followers;
    for (const auto& [id, run] : board.books.runs()) {
        const bool meets = booking.span.start == std::max(board.now, run.guarantee) ||
                           (run.on_lease() && booking.span.start == board.now);
        if (meets && run.running() && !run.best_effort && !run.deadline && run.limit_end > booking.span.start &&
            run.payer.user == booking.payer.user && run.payer.workspace == booking.payer.workspace &&
            run.gpus.size() == 1 && run.gpus.front().gpu_class == booking.gpu_class())
            followers.push_back(&run);
    }
    return followers;
}

std::optional<Placement> place_around(Board& board, const Reservation& booking, const Run& anchor,
                                      const std::vector<const Run*>& followers) {
    auto wish = wish_of(board, booking);
    wish.around = board.slots(anchor.placement);
    wish.view = wish.view.skipping(run_claims, format_as(anchor.id));
    auto& first = wish.around.front();
    int allowed = (booking.per_user > 0 ? booking.per_user : wish.gpus) - total_of(anchor.gpus);
    if (allowed < 0)
        return std::nullopt;
    for (const auto* other : followers) {
        const auto slots = board.slots(other->placement);
        if (other == &anchor || slots.size() != 1 || slots.front().node != first.node ||
            total_of(other->gpus) > allowed ||
            (first.load + slots.front().load).gpu_total() > wish.gpus / wish.shape.nodes)
            continue;
        allowed -= total_of(other->gpus);
        first.load += slots.front().load;
        wish.view = wish.view.skipping(run_claims, format_as(other->id));
    }
    // Jobs that take more than their GPUs' share need room for that as well.
    return board.calendar.fits(wish.around, wish.span.until(anchor.limit_end), wish.view) ? place(board, wish)
                                                                                          : std::nullopt;
}

std::optional<Placement> place_new(Board& board, const Reservation& booking) {
    const auto followers = followers_of(board, booking);
    for (const auto* anchor : followers)
        if (!board.slots(anchor->placement).empty())
            if (auto placement = place_around(board, booking, *anchor, followers))
                return placement;
    return place_repacking(board, wish_of(board, booking));
}

// The refusal for a booking that finds no nodes, with the next slot that fits.
Refusal no_room(const Board& board, const Reservation& booking) {
    auto wish = wish_of(board, booking);
    Time next = earliest_start(board, wish);
    auto unhindered = wish;
    unhindered.view = wish.view.without(Claim::notice | Claim::grace);
    const bool only_notice = place(board, unhindered).has_value();
    // The time by which overstayers could be gone slides with the clock, so leave time to type the command again.
    if (next < never && next > earliest_start(board, unhindered)) {
        const Time later = next + std::clamp<Duration>(board.config.notice / 4, 5s, 2min);
        wish.span = {later, later + wish.span.length()};
        next = earliest_start(board, wish);
    }
    const auto problem =
        fmt::format("There is no room for {} from {}{}.", gpus_text(booking.gpus), board.zone().text(booking.span),
                    only_notice ? ", because running jobs must be given notice first" : "");
    if (next == never)
        return denied_for_now("capacity_physical",
                              problem +
                                  " No later slot is known either, because nodes are out of service or set aside; " +
                                  board.config.ask_staff() + '.');
    return denied_for_now("capacity_physical",
                          fmt::format("{} The next slot that fits starts at {}.", problem, board.zone().text(next)),
                          next);
}

ReservationId add_booking(Board& board, const Person& person, Reservation booking) {
    booking.cost = booking.price_of(booking.span, board.zone());
    booking.idle_since = booking.span.start;
    if (auto refusal = check_rules(board, board.books, person, booking, booking.cost))
        throw std::move(*refusal);
    auto placement = place_new(board, booking);
    if (!placement)
        throw no_room(board, booking);
    booking.placement = std::move(*placement);
    const auto id = board.add(std::move(booking)).id;
    bill(board.books, id, {board.now, "booked", person.name});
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

std::vector<ReservationId> add_series(Board& board, const Person& person, Reservation booking, const Repeat& repeat) {
    const Interval first = booking.span;
    std::vector<ReservationId> ids;
    std::optional<Refusal> first_refusal;
    Names conflicts;
    const auto starts = occurrences(board.zone(), first.start, repeat);
    check_count(board, person, starts.size());
    for (const auto local : starts) {
        const Time start = local == board.zone().local(first.start) ? first.start : board.zone().exactly_at(local);
        booking.span = {start, start + first.length()};
        try {
            ids.push_back(add_booking(board, person, booking));
            board.books.edit(ids.back()).series = ids.front();
        } catch (const Refusal& refusal) {
            if (refusal.kind != Refusal::Kind::denied)
                throw;
            first_refusal = first_refusal.value_or(refusal);
            conflicts.push_back(board.zone().text(start) + ": " + refusal.what());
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

} // namespace

void check_count(const Board& board, const Person& person, std::size_t more) {
    if (const auto held = board.books.bookings_for(person.uid, "").size(); held + more > most_bookings_per_user)
        throw denied_for_now(
            "too_many_bookings",
            fmt::format("One user may have at most {} bookings at a time. You have {}, and this is {} more.",
                        most_bookings_per_user, held, more));
}

Time earliest_booking(const Board& board, const BookingRequest& request) {
    auto booking = shaped_booking(board.cluster(), request);
    booking.span.start = std::max(board.now, request.start.value_or(board.now));
    booking.span.end = booking.span.start + request.duration;
    return earliest_start(board, wish_of(board, booking));
}

std::vector<ReservationId> book(Board& board, const Person& person, const BookingRequest& request) {
    if (request.duration <= 0s)
        throw malformed("--duration must be longer than 0.");
    if (request.start && *request.start < board.now - start_tolerance)
        throw malformed(fmt::format("The start, {}, is in the past.", board.zone().text(*request.start)));
    if (request.per_user > 0 && !request.team)
        throw malformed("--per-user needs --team.");
    if (request.repeat && !request.start)
        throw malformed("A series needs a fixed --start, not asap.");
    const auto workspace = request.workspace.empty() ? board.config.default_workspace : request.workspace;
    if (auto refusal = check_membership(person, workspace, board.config))
        throw std::move(*refusal);

    auto booking = shaped_booking(board.cluster(), request);
    booking.payer = {board.config.workspace(workspace)->name, person.uid, person.name, request.team};
    booking.created = board.now;
    booking.pricing = pricing_of(booking.gpus, board.config);
    booking.name = request.name;
    booking.per_user = request.per_user;
    booking.keep = request.keep;
    check_name(board, booking);
    if (!request.repeat)
        check_count(board, person, 1);
    const Time start = std::max(board.now, request.start.value_or(board.now));
    booking.span = {start, start + request.duration};
    if (!request.start && !place_new(board, booking))
        if (const Time next = earliest_booking(board, request); next < never)
            booking.span = {next, next + request.duration};

    return request.repeat ? add_series(board, person, booking, *request.repeat)
                          : std::vector{add_booking(board, person, booking)};
}

} // namespace gpuresv
