#include "common/store/history.h"

#include "common/base/codec.h"

namespace gpuresv {
namespace {

Uid uid_at(const Database::Row& row, int column) { return Uid{static_cast<std::uint32_t>(row.integer(column))}; }
Reservation reservation_at(const Database::Row& row) { return decode<Reservation>(Json::parse(row.text(0))); }

// Returns an SQL condition. It always uses the first two values of its statement, which `values_of` supplies.
std::string within(const Scope& scope) {
    if (scope.everyone)
        return "(?1 = ?1 AND ?2 = ?2)";
    return scope.workspaces.empty() ? "(uid = ?1 AND ?2 = ?2)"
                                    : "(uid = ?1 OR workspace IN (SELECT value FROM json_each(?2)))";
}

Database::Values values_of(const Scope& scope, Database::Values more) {
    more.insert(more.begin(), {format_as(scope.user), encode(scope.workspaces).dump()});
    return more;
}

} // namespace

// The codec leaves out a member that is zero or false.
std::string stored_number(const std::string& member) { return "ifnull(json_extract(body, '$." + member + "'), 0)"; }

std::optional<Reservation> History::reservation(ReservationId id) {
    std::optional<Reservation> found;
    database_.run("SELECT body FROM reservations WHERE id = ?", {format_as(id)},
                  [&](const auto& row) { found = reservation_at(row); });
    return found;
}

bool History::has_remote_key(const std::string& key) {
    return database_.integer("SELECT count(*) FROM reservations WHERE remote_key = ?", {key}) > 0;
}

std::vector<Reservation> History::closed_reservations(const Scope& scope, int limit) {
    std::vector<Reservation> found;
    database_.run("SELECT body FROM reservations WHERE NOT live AND " + within(scope) + " ORDER BY id DESC LIMIT ?3",
                  values_of(scope, {limit}), [&](const auto& row) { found.push_back(reservation_at(row)); });
    std::reverse(found.begin(), found.end());
    return found;
}

std::vector<Entry> History::entries_where(const std::string& condition, const Database::Values& values) {
    std::vector<Entry> found;
    database_.run(
        "SELECT time, reservation, workspace, uid, user, period, member, pool, what, actor FROM entries WHERE " +
            condition + " ORDER BY id",
        values, [&](const Database::Row& row) {
            found.push_back({row.time(0),
                             ReservationId{row.integer(1)},
                             {row.text(2), uid_at(row, 3), row.text(4)},
                             row.time(5),
                             Su{row.integer(6)},
                             Su{row.integer(7)},
                             row.text(8),
                             row.text(9)});
        });
    return found;
}

std::vector<Entry> History::entries(ReservationId id) { return entries_where("reservation = ?", {format_as(id)}); }

std::vector<Entry> History::entries(const std::string& workspace, std::optional<Uid> user, Interval period) {
    return entries_where(
        "workspace = ?1 AND period >= ?2 AND period < ?3 AND iif(?4 IS NULL, pool != 0, uid = ?4 AND member != 0)",
        {workspace, to_unix(period.start), to_unix(period.end),
         user ? Database::Value(format_as(*user)) : std::monostate{}});
}

std::vector<Event> History::events(const Scope& scope, const EventQuery& query) {
    const auto job = query.job.value_or(JobId{});
    const std::string of_job = query.job ? "job = ?4 AND (?5 < 0 OR task IS NULL OR task = ?5)" : "?4 = ?4 AND ?5 = ?5";
    std::vector<Event> found;
    database_.run(
        "SELECT id, time, uid, workspace, job, ifnull(task, -1), reservation, code, message FROM events WHERE " +
            within(scope) + " AND id > ?3 AND " + of_job + " ORDER BY id " + (query.after ? "ASC" : "DESC") +
            " LIMIT ?6",
        values_of(scope, {query.after.value_or(0), job.number, job.task ? std::int64_t{*job.task} : -1, query.limit}),
        [&](const Database::Row& row) {
            Event event{
                row.integer(0),          row.time(1), uid_at(row, 2), row.text(3), {}, ReservationId{row.integer(6)},
                code_named(row.text(7)), row.text(8)};
            if (row.integer(4) != 0)
                event.job = JobId{static_cast<std::uint32_t>(row.integer(4)),
                                  row.integer(5) < 0 ? std::nullopt
                                                     : std::optional(static_cast<std::uint32_t>(row.integer(5)))};
            found.push_back(std::move(event));
        });
    if (!query.after)
        std::reverse(found.begin(), found.end());
    return found;
}

std::vector<Usage> History::usage(const Scope& scope, Interval span, const std::vector<Use>& ongoing) {
    std::map<std::pair<std::string, std::string>, Usage> rows;
    const auto row_of = [&](const std::string& workspace, const std::string& user) -> Usage& {
        return rows.try_emplace({workspace, user}, Usage{workspace, user}).first->second;
    };
    const auto add_use = [&](Use::Kind kind, Usage& usage, std::int64_t seconds) {
        (kind == Use::Kind::booking    ? usage.used
         : kind == Use::Kind::lease    ? usage.leased
         : kind == Use::Kind::overstay ? usage.overstay
                                       : usage.best_effort) += seconds;
    };
    const auto values = values_of(scope, {to_unix(span.start), to_unix(span.end)});

    const auto is_booking =
        stored_number("kind") + " = " + std::to_string(static_cast<int>(Reservation::Kind::booking));
    database_.run(
        "SELECT body FROM reservations WHERE end > ?3 AND start < ?4 AND " + is_booking + " AND " + within(scope),
        values, [&](const auto& row) {
            const auto booking = reservation_at(row);
            if (booking.is_quota())
                return;
            const auto held = booking.span.until(booking.closed.value_or(never)).within(span);
            auto& usage = row_of(booking.payer.workspace, booking.payer.user_name);
            usage.booked += held.length().count() * booking.gpu_total();
            usage.no_shows +=
                booking.state == Reservation::State::no_show && span.contains(booking.closed.value_or(never) - 1s) ? 1
                                                                                                                   : 0;
        });
    database_.run("SELECT workspace, user, kind, sum((min(end, ?4) - max(start, ?3)) * gpus) FROM uses WHERE end > ?3 "
                  "AND start < ?4 AND " +
                      within(scope) + " GROUP BY 1, 2, 3",
                  values, [&](const Database::Row& row) {
                      add_use(static_cast<Use::Kind>(row.integer(2)), row_of(row.text(0), row.text(1)), row.integer(3));
                  });
    for (const auto& use : ongoing)
        if (scope.everyone || use.payer.user == scope.user || contains(scope.workspaces, use.payer.workspace))
            add_use(use.kind, row_of(use.payer.workspace, use.payer.user_name),
                    use.span.within(span).length().count() * use.gpus);
    database_.run("SELECT workspace, user, sum(pool) FROM entries WHERE period >= ?3 AND period < ?4 AND " +
                      within(scope) + " GROUP BY 1, 2",
                  values,
                  [&](const Database::Row& row) { row_of(row.text(0), row.text(1)).cost = Su{row.integer(2)}; });

    std::vector<Usage> all;
    all.reserve(rows.size());
    for (auto& entry : rows)
        all.push_back(std::move(entry.second));
    return all;
}

} // namespace gpuresv
