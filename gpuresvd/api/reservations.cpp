#include "common/base/codec.h"
#include "common/calendar/placing.h"
#include "common/ledger/book.h"
#include "common/ledger/changes.h"
#include "gpuresvd/api/calls.h"
#include "gpuresvd/api/consent.h"
#include "gpuresvd/service/record_json.h"
#include "gpuresvd/service/remote_leases.h"

namespace gpuresv {
namespace {

constexpr int most_ended_listed = 10'000;
constexpr int most_days_shown = 200;

BookingRequest shape_from(const Arguments& given, const World& world) {
    BookingRequest request{.gpu_class = given.text("class"),
                           .gpus = given.count("gpus"),
                           .nodes = given.count("nodes"),
                           .gpus_per_node = given.count("gpus_per_node"),
                           .cpus = given.count("cpus"),
                           .memory = given.memory("mem"),
                           .constraint = given.text("constraint"),
                           .partition = given.text("partition"),
                           .duration = given.duration("duration")};
    if (lower(trim(given.text("start"))) != "asap")
        request.start = given.time("start", world.zone(), world.now).value_or(world.now);
    return request;
}

std::optional<Repeat> repeat_from(const Arguments& given, const World& world) {
    if (!given.has("repeat") && (given.has("until") || given.has("skip")))
        throw malformed("--until and --skip need --repeat.");
    if (!given.has("repeat"))
        return std::nullopt;
    const auto every = lower(given.text("repeat"));
    if (every != "daily" && every != "weekly")
        throw malformed("--repeat: " + quote(every) + " is not daily or weekly.");
    const auto until = given.days("until", world.zone(), world.now);
    if (until.size() != 1)
        throw malformed("--repeat needs one --until, the last day of the series.");
    return Repeat{every == "daily" ? 1 : 7, until.front(), given.days("skip", world.zone(), world.now)};
}

BookingRequest booking_from(const Arguments& given, const World& world) {
    auto request = shape_from(given, world);
    if (const auto end = given.time("end", world.zone(), world.now)) {
        if (given.has("duration"))
            throw malformed("Give --end or --duration, not both.");
        if (!request.start)
            throw malformed("--start asap needs --duration, not --end.");
        const Interval span{std::max(*request.start, world.now), *end};
        require_in_order(span, world.zone());
        request.duration = span.length();
    } else {
        given.require("duration");
    }
    request.name = given.text("name");
    request.workspace = given.text("workspace");
    request.team = given.flag("team");
    request.per_user = given.count("per_user");
    request.keep = given.flag("keep");
    request.repeat = repeat_from(given, world);
    return request;
}

// The first of several, with all of them under "occurrences" if they are a series.
Json series_json(const std::vector<Reservation>& series, const Call& call, Time now) {
    auto all = Json::array();
    Su total{};
    for (const auto& booking : series) {
        all.push(reservation_json(booking, Access::full, now));
        total += booking.total_cost();
    }
    auto first = reservation_json(series.front(), Access::full, now).set("dry_run", call.arguments.flag("dry_run"));
    return series.size() == 1 ? first : first.set("occurrences", all).set("total_cost", su_json(total));
}

// A number, or the name of one of the user's bookings: the current one of that name, or else the next.
ReservationId id_named(const Call& call, const Transaction& transaction) {
    if (const auto number = parse_number<std::int64_t>(call.subject))
        return ReservationId{*number};
    std::vector<const Reservation*> named;
    Names names;
    for (const auto* booking : transaction.ledger.bookings_for(call.person.uid, "")) {
        names.push_back(booking->booking().name);
        if (booking->booking().name == call.subject)
            named.push_back(booking);
    }
    if (named.empty())
        throw not_found("You have no booking called " + quote(call.subject) + '.' + suggestion(call.subject, names) +
                        " One that is over goes by its number in 'gpuresv list --all'.");
    for (const auto* booking : named)
        if (booking != named.front() && (booking->booking().series == ReservationId::none ||
                                         booking->booking().series != named.front()->booking().series))
            throw malformed("Several of your bookings are called " + quote(call.subject) +
                            ". Use the number that 'gpuresv list' shows.");
    return named.front()->id;
}

// Calls `use` with the reservation that the call names, live or over, if the caller may see it.
Json with_subject(const Call& call, Transaction& transaction, const std::function<Json(const Reservation&)>& use) {
    const auto id = id_named(call, transaction);
    const auto* live = transaction.ledger.find(id);
    const auto over = live ? std::nullopt : transaction.history.reservation(id);
    return use(require(over ? &*over : live, id, Access::outline, call.person, transaction.config));
}

Json change_subject(const Call& call, const std::function<Json(Schedule&, const Reservation&)>& change) {
    return call.change([&](Transaction& transaction) {
        return with_subject(call, transaction, [&](const Reservation& reservation) {
            auto schedule = transaction.schedule();
            return change(schedule, reservation);
        });
    });
}

// What the same arguments would cost `delay` later. A booking that starts "now" may move out of off-peak hours.
Su price_after(Duration delay, const std::vector<Reservation>& series, const Arguments& given, const World& world) {
    const bool start_moves = given.moves_with_clock("start") || series.front().span.start == world.now;
    const bool end_moves = given.has("end") ? given.moves_with_clock("end") : start_moves;
    Su total{};
    // With a fixed end, a booking can only become shorter.
    for (const auto& booking : series)
        total += end_moves
                     ? price(booking.pricing,
                             {booking.span.start + (start_moves ? delay : 0s), booking.span.end + delay}, world.zone())
                     : booking.cost;
    return total;
}

} // namespace

Json create_booking(const Call& call) {
    const auto person = call.service.people.find_afresh(call.person.uid);
    return call.change([&](Transaction& transaction) {
        if (transaction.mode == Mode::disabled)
            throw denied_for_now("disabled", "gpuresv is turned off, so nothing can be booked. Jobs run without it; " +
                                                 transaction.config.ask_staff() + '.');
        const auto request = booking_from(call.arguments, transaction);
        auto schedule = transaction.schedule();
        std::vector<Reservation> series;
        for (const auto id : book(schedule, *person, request)) {
            series.push_back(*transaction.ledger.find(id));
            if (call.arguments.flag("dry_run"))
                series.back().id = series.back().edit_booking().series = ReservationId::none;
        }
        return with_price(series_json(series, call, transaction.now), call.arguments,
                          [&](Duration delay) { return price_after(delay, series, call.arguments, transaction); });
    });
}

Json list_reservations(const Call& call) {
    return call.read([&](Transaction& transaction) {
        const auto user = call.arguments.text("user");
        const auto workspace = lower(call.arguments.text("workspace"));
        std::map<ReservationId, Json> rows;
        const auto add = [&](const Reservation& reservation) {
            if ((!user.empty() && reservation.payer.user_name != user) ||
                (!workspace.empty() && lower(reservation.payer.workspace) != workspace))
                return;
            if (const auto access = access_to(reservation, call.person, transaction.config); access != Access::none)
                rows[reservation.id] = reservation_json(reservation, access, transaction.now);
        };
        for (const auto* reservation : within_sight(transaction.ledger, call.person, transaction.config))
            add(*reservation);
        if (call.arguments.flag("all"))
            for (const auto& reservation :
                 transaction.history.closed_reservations(call.scope(transaction.config), most_ended_listed))
                add(reservation);
        return array_of(rows, [](const auto& row) { return row.second; });
    });
}

Json show_reservation(const Call& call) {
    return call.read([&](Transaction& transaction) {
        return with_subject(call, transaction, [&](const Reservation& reservation) {
            const auto access = access_to(reservation, call.person, transaction.config);
            std::vector<JobId> jobs;
            for (const auto& [id, run] : transaction.ledger.runs())
                if (std::any_of(run.chain.begin(), run.chain.end(), [&](const Link& link) {
                        return link.reservation == reservation.id || link.booking == reservation.id;
                    }))
                    jobs.push_back(run.job);
            auto entries = Json::array();
            // A booking may have had another owner, and a team's carries its members' overstays.
            for (const auto& entry : transaction.history.entries(reservation.id))
                if (access_to(entry.payer, call.person, transaction.config) == Access::full)
                    entries.push(entry_json(entry, entry.member != Su::zero ? entry.member : entry.pool));
            return reservation_json(reservation, access, transaction.now)
                .set("jobs", array_of(jobs, &JobId::text))
                .set("entries", entries);
        });
    });
}

Json cancel_reservation(const Call& call) {
    const auto& given = call.arguments;
    return change_subject(call, [&](Schedule& schedule, const Reservation& booking) {
        // Unlike a booking, it costs no more than the time used.
        if (booking.is_remote() && schedule.ledger.find(booking.id)) {
            const auto ended =
                end_remote_lease(schedule, schedule.ledger, booking, Reservation::State::cancelled, call.person.name);
            return with_price(AffectedJobs(schedule, {}).added_to(series_json({ended}, call, schedule.now), given),
                              given, Su::zero);
        }
        const AffectedJobs jobs(schedule, to_cancel(schedule, call.person, booking, given.flag("series")));
        const auto cancelled = cancel(schedule, call.person, booking, given.flag("series"));
        return with_price(jobs.added_to(series_json(cancelled, call, schedule.now), given), given, [&](Duration delay) {
            Su total{};
            for (const auto& one : cancelled)
                total += pays_penalties(call.person) ? penalty_after(delay, schedule, one) : Su::zero;
            return total;
        });
    });
}

Json extend_reservation(const Call& call) {
    call.arguments.require("by");
    return change_subject(call, [&](Schedule& schedule, const Reservation& booking) {
        const Su before = booking.cost;
        extend(schedule, call.person, booking, call.arguments.duration("by"));
        return with_price(series_json({booking}, call, schedule.now), call.arguments, booking.cost - before);
    });
}

Json adopt_reservation(const Call& call) {
    return change_subject(call, [&](Schedule& schedule, const Reservation& booking) {
        const auto owner = booking.payer.user_name;
        const AffectedJobs jobs(schedule, {&booking});
        adopt(schedule, call.person, booking);
        const Su remaining = price_of(booking, {schedule.now, never}, schedule.zone());
        const auto answer = series_json({booking}, call, schedule.now)
                                .set("previous_user", owner)
                                .set("remaining_cost", su_json(remaining));
        return with_price(jobs.added_to(answer, call.arguments), call.arguments, remaining);
    });
}

Json waive_penalty(const Call& call) {
    return change_subject(call, [&](Schedule& schedule, const Reservation& booking) {
        const bool pool = call.person.administrator && !call.arguments.flag("member_only");
        return reservation_json(waive(schedule, call.person, booking, pool), Access::full, schedule.now);
    });
}

Json show_availability(const Call& call) {
    const auto& given = call.arguments;
    return call.read([&](Transaction& transaction) {
        auto request = shape_from(given, transaction);
        const Time from = std::max(transaction.now, request.start.value_or(transaction.now));
        const int days = given.has("days") ? given.count("days") : 7;
        if (days > most_days_shown)
            throw malformed("--days: at most " + std::to_string(most_days_shown) + " can be shown.");
        const Interval span{from, transaction.zone().at(cctz::civil_day(transaction.zone().local(from)) + days)};
        const bool wants_slot =
            request.gpus > 0 || request.nodes > 0 || request.gpus_per_node > 0 || request.duration > 0s;
        request.duration = request.duration > 0s ? request.duration : 1h;

        const auto schedule = transaction.schedule();
        const bool named = !request.gpu_class.empty();
        auto classes = Json::array();
        for (const auto& gpu_class : named ? Names{shaped_booking(transaction.cluster(), request).gpu_class()}
                                           : transaction.cluster().classes()) {
            auto timeline = Json::array();
            for (const auto& stretch : availability(schedule, gpu_class, span))
                timeline.push(Json::object({{"start", time_json(stretch.span.start)},
                                            {"end", time_json(stretch.span.end)},
                                            {"free", stretch.free},
                                            {"maintenance", stretch.set_aside}}));
            auto entry =
                Json::object({{"class", gpu_class},
                              {"gpus", count_of(transaction.cluster().all_gpus(), gpu_class)},
                              {"rate", static_cast<double>(transaction.config.gpu_class(gpu_class).rate) / milli_one},
                              {"timeline", timeline}});
            request.gpu_class = gpu_class;
            try {
                if (wants_slot)
                    entry.set("earliest", time_json(earliest_booking(schedule, call.person, request)));
            } catch (const Refusal& refusal) {
                if (refusal.kind == Refusal::Kind::malformed)
                    throw;
                entry.set("earliest", {});
            }
            classes.push(entry.set("slot_asked", wants_slot));
        }
        return classes;
    });
}

} // namespace gpuresv
