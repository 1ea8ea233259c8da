#include "common/observe/findings.h"

#include <array>

namespace gpuresv {
namespace {

constexpr std::array effect_names{"unchanged", "sooner", "adjusted", "later", "stopped", "refused"};
constexpr auto least_difference = static_cast<std::int64_t>(Finding::Effect::sooner);
constexpr auto least_harm = static_cast<std::int64_t>(Finding::Effect::adjusted);

constexpr auto schema = R"(
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS findings (job TEXT NOT NULL, attempt INTEGER NOT NULL, uid INTEGER NOT NULL,
    submitted INTEGER NOT NULL, effect INTEGER NOT NULL, started INTEGER, would_start INTEGER, code TEXT NOT NULL,
    message TEXT NOT NULL, PRIMARY KEY (job, attempt));
CREATE INDEX IF NOT EXISTS findings_by_time ON findings (submitted);
)";

Database::Value value_of(std::optional<Time> time) { return time ? to_unix(*time) : Database::Value(); }
Json time_in(const Database::Row& row, int column) {
    return row.integer(column) == 0 ? Json() : Json(utc_text(row.time(column)));
}
const char* effect_in(const Database::Row& row) { return effect_names.at(static_cast<std::size_t>(row.integer(0))); }

} // namespace

Findings::Findings(const std::string& path) : database_(path) { database_.script(schema); }

void Findings::save(const std::vector<Finding>& findings, Time forget_before) {
    if (findings.empty())
        return;
    database_.transaction([&] {
        database_.run("DELETE FROM findings WHERE submitted < ?", {to_unix(forget_before)});
        for (const auto& one : findings)
            database_.run("REPLACE INTO findings VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                          {one.job.text(), one.attempt, format_as(one.user), to_unix(one.submitted),
                           static_cast<std::int64_t>(one.effect), value_of(one.started), value_of(one.would_start),
                           one.code, one.message});
    });
}

void Findings::clear() { database_.script("DELETE FROM findings"); }

Json Findings::report(Time start, int limit, const std::function<std::string(Uid)>& name_of_user) {
    auto effects = Json::object();
    for (const auto* name : effect_names)
        effects.set(name, 0);
    database_.run("SELECT effect, count(*) FROM findings WHERE submitted >= ? GROUP BY effect", {to_unix(start)},
                  [&](const auto& row) { effects.set(effect_in(row), row.integer(1)); });

    auto causes = Json::array();
    database_.run(
        "SELECT effect, code, count(*), count(DISTINCT uid), max(0, max(would_start - started)) FROM findings "
        "WHERE submitted >= ? AND effect >= ? GROUP BY effect, code ORDER BY effect DESC, count(*) DESC",
        {to_unix(start), least_difference}, [&](const Database::Row& row) {
            causes.push(Json::object({{"effect", effect_in(row)},
                                      {"code", row.text(1)},
                                      {"jobs", row.integer(2)},
                                      {"users", row.integer(3)},
                                      {"longest_delay_seconds", row.integer(4)}}));
        });

    auto affected = Json::array();
    database_.run("SELECT effect, job, uid, started, would_start, code, message FROM findings "
                  "WHERE submitted >= ? AND effect >= ? ORDER BY submitted DESC, rowid DESC LIMIT ?",
                  {to_unix(start), least_harm, limit}, [&](const Database::Row& row) {
                      affected.push(
                          Json::object({{"job", row.text(1)},
                                        {"user", name_of_user(Uid{static_cast<std::uint32_t>(row.integer(2))})},
                                        {"effect", effect_in(row)},
                                        {"started", time_in(row, 3)},
                                        {"would_start", time_in(row, 4)},
                                        {"code", row.text(5)},
                                        {"message", row.text(6)}}));
                  });

    auto report = Json::object();
    database_.run("SELECT min(submitted), count(*) FROM findings WHERE submitted >= ?", {to_unix(start)},
                  [&](const auto& row) { report.set("since", time_in(row, 0)).set("jobs", row.integer(1)); });
    return report.set("effects", effects).set("causes", causes).set("affected", affected);
}

} // namespace gpuresv
