#include "common/store/store.h"

#include "common/base/codec.h"
#include "common/store/keys.h"

#include <algorithm>
#include <fcntl.h>
#include <filesystem>
#include <fmt/core.h>
#include <unistd.h>

namespace gpuresv {
namespace {

constexpr std::int64_t format_version = 1;
// "gprv", so that no other database is taken for a ledger.
constexpr std::int64_t application_id = 0x67707276;

// A `body` is the record as JSON; the columns beside it are only for searching.
constexpr auto schema = R"(
CREATE TABLE state (reservation INTEGER NOT NULL, run INTEGER NOT NULL, last_seen INTEGER NOT NULL);
INSERT INTO state VALUES (0, 0, 0);
CREATE TABLE reservations (id INTEGER PRIMARY KEY, live INTEGER NOT NULL, uid INTEGER NOT NULL, workspace TEXT NOT NULL,
                           start INTEGER NOT NULL, end INTEGER NOT NULL, body TEXT NOT NULL,
                           updated INTEGER NOT NULL, remote_key TEXT);
CREATE INDEX live_reservations ON reservations (id) WHERE live;
CREATE INDEX reservations_by_user ON reservations (uid);
CREATE INDEX reservations_by_end ON reservations (end);
CREATE TABLE runs (id INTEGER PRIMARY KEY, body TEXT NOT NULL);
CREATE TABLE entries (id INTEGER PRIMARY KEY, time INTEGER NOT NULL, reservation INTEGER NOT NULL, workspace TEXT NOT NULL,
                      uid INTEGER NOT NULL, user TEXT NOT NULL, period INTEGER NOT NULL, member INTEGER NOT NULL,
                      pool INTEGER NOT NULL, what TEXT NOT NULL, actor TEXT NOT NULL);
CREATE INDEX entries_by_reservation ON entries (reservation);
CREATE INDEX entries_by_period ON entries (period);
CREATE TRIGGER entries_are_not_changed BEFORE UPDATE ON entries BEGIN SELECT RAISE(ABORT, 'entries are only appended'); END;
CREATE TRIGGER entries_are_not_deleted BEFORE DELETE ON entries BEGIN SELECT RAISE(ABORT, 'entries are only appended'); END;
CREATE TABLE uses (kind INTEGER NOT NULL, workspace TEXT NOT NULL, uid INTEGER NOT NULL, user TEXT NOT NULL,
                   start INTEGER NOT NULL, end INTEGER NOT NULL, gpus INTEGER NOT NULL,
                   report TEXT, reservation INTEGER NOT NULL, end_reason TEXT NOT NULL);
CREATE INDEX uses_by_end ON uses (end);
CREATE TABLE events (id INTEGER PRIMARY KEY AUTOINCREMENT, time INTEGER NOT NULL, uid INTEGER NOT NULL, workspace TEXT NOT NULL,
                     job INTEGER, task INTEGER, reservation INTEGER NOT NULL, code TEXT NOT NULL, message TEXT NOT NULL);
CREATE INDEX events_by_job ON events (job);
CREATE INDEX events_by_user ON events (uid);
CREATE INDEX events_by_time ON events (time);
CREATE UNIQUE INDEX reservations_by_remote_key ON reservations (remote_key) WHERE remote_key IS NOT NULL;
CREATE UNIQUE INDEX uses_by_report ON uses (report) WHERE report IS NOT NULL;
CREATE TABLE keys (hash TEXT PRIMARY KEY, name TEXT NOT NULL, prefix TEXT NOT NULL, may_write INTEGER NOT NULL,
                   created INTEGER NOT NULL, last_used INTEGER NOT NULL, revoked INTEGER NOT NULL);
)";

Database::Value number_or_null(std::optional<std::uint32_t> number) {
    return number ? Database::Value(std::int64_t{*number}) : std::monostate{};
}

Database::Value text_or_null(const std::string& text) { return text.empty() ? Database::Value() : text; }

std::string progress_path(const std::string& ledger) { return ledger + "-progress"; }

// What the -progress file says of the ledger that was last used.
struct LastUsed {
    std::int64_t progress = 0;
    bool marked = false;
};

LastUsed last_used(const std::string& ledger) {
    const auto words = split(trim(read_file(progress_path(ledger)).value_or("")), ' ');
    return {words.empty() ? 0 : parse_number<std::int64_t>(words.back()).value_or(0), contains(words, "marked")};
}

bool has_content(const std::string& path) { return std::filesystem::exists(path) && !std::filesystem::is_empty(path); }

// SQLite cannot tell whose log it is, and would write its pages over those of another file.
void set_log_aside(const std::string& ledger) {
    if (has_content(ledger + "-wal"))
        std::filesystem::rename(ledger + "-wal", ledger + "-wal.before-restore");
}

// A backup is behind the -progress file, but so is a ledger that has lost its log. The mark tells them apart: the
// ledger in use has one, and no backup does. This must be asked before SQLite reads the log.
bool recognise_backup(const Database& database, const std::string& path, const LastUsed& last) {
    const auto header = database.header();
    if (!header || header->marked)
        return false;
    if (!header->keeps_log) {
        set_log_aside(path);
        return true;
    }
    // The first release wrote this header both in its backups and in its ledger, which needs its log.
    if (last.marked && has_content(path + "-wal"))
        throw std::runtime_error(fmt::format("{0} has been replaced, and {0}-wal may belong to the ledger before it. "
                                             "If you copied a backup there, move {0}-wal away. If you copied both "
                                             "files, move {1} away.",
                                             path, progress_path(path)));
    return last.marked;
}

} // namespace

Store::Store(Database database) : database_(std::move(database)) {
    if (database_.integer("SELECT count(*) FROM sqlite_schema") == 0)
        database_.transaction([&] {
            database_.script(fmt::format("{} PRAGMA application_id = {}; PRAGMA user_version = {};", schema,
                                         application_id, format_version));
            Receipts(database_).create_table();
        });
    if (database_.integer("PRAGMA application_id") != application_id)
        throw std::runtime_error("it is a database, but not a gpuresv ledger");
    if (const auto version = database_.integer("PRAGMA user_version"); version != format_version)
        throw std::runtime_error(
            fmt::format("the ledger has format {}, and this gpuresv reads up to format {}", version, format_version));
    database_.script("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;");
}

Store Store::open(const std::string& path) try {
    // SQLite would open it for reading, and stay so after the cause was mended.
    for (const auto& file : {path, path + "-wal", path + "-shm"})
        if (access(file.c_str(), R_OK | W_OK) < 0 && errno != ENOENT)
            throw_errno("write the ledger " + file);
    const auto last = last_used(path);
    // Before SQLite sees it, which would delete the log.
    if (last.progress > 0 && !has_content(path))
        throw Damage(path + ": the file is empty or gone");

    Database database(path);
    const bool is_backup = recognise_backup(database, path, last);
    Store store(std::move(database));
    store.check_whole(path);
    const auto missing = last.progress - store.progress();
    if (missing > 0 && !is_backup)
        throw Damage(path + ": its latest changes are missing, so its -wal file is cut or gone, or it is an old copy");
    store.progress_file_ = Descriptor(::open(progress_path(path).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    if (!store.progress_file_)
        throw_errno("write " + progress_path(path));
    // First, so that the next start takes the log that the following steps leave, if the daemon is killed among them.
    store.note_progress(store.progress());
    if (missing > 0)
        store.skip_numbers(missing);
    if (!store.is_marked()) {
        store.database_.mark();
        store.database_.script("PRAGMA wal_checkpoint(TRUNCATE)");
    }
    store.note_progress(store.progress());
    return store;
} catch (const Damage& damage) {
    throw Damage(fmt::format("the ledger is damaged: {0}. Move all of {1}* away, and copy a backup to {1}.",
                             damage.what(), path));
}

void Store::start_afresh(const std::string& path) {
    set_log_aside(path);
    std::filesystem::remove(progress_path(path));
}

// Jobs may still name the bookings and runs that were made since a backup, so their numbers must not come again.
void Store::skip_numbers(std::int64_t count) {
    database_.run("UPDATE state SET reservation = reservation + ?1, run = run + ?1", {count});
}

bool Store::is_marked() const { return database_.header().value_or(Database::Header{}).marked; }

void Store::check_whole(const std::string& name) {
    database_.run("PRAGMA integrity_check(1)", {}, [&](const Database::Row& row) {
        if (row.text(0) != "ok")
            throw Damage(name + ": " + join(split(row.text(0), '\n'), " "));
    });
    database_.run("SELECT 1 FROM (SELECT body FROM reservations WHERE live UNION ALL SELECT body FROM runs) "
                  "WHERE NOT json_valid(body)",
                  {}, [&](const Database::Row&) { throw Damage(name + ": a record is not JSON"); });
}

std::int64_t Store::progress() {
    return database_.integer("SELECT reservation + run + (SELECT coalesce(max(id), 0) FROM entries) FROM state");
}

// Only after a commit, and never synced: the file may lag behind the ledger, but not lead it.
void Store::note_progress(std::int64_t progress) const {
    if (!progress_file_)
        return;
    // It is always of the same length, so that it overwrites the whole of the last one.
    const auto text = fmt::format("{:6}{:14}\n", is_marked() ? "marked" : "", progress);
    std::ignore = pwrite(progress_file_.get(), text.data(), text.size(), 0);
}

LedgerCache Store::load() {
    LedgerCache ledger(
        {database_.integer("SELECT reservation FROM state"), database_.integer("SELECT run FROM state")});
    database_.run("SELECT body FROM reservations WHERE live", {}, [&](const auto& row) {
        ledger.add(decode<Reservation>(Json::parse(row.text(0))));
        // Or the journal would leave as many holes in the heap as there are bookings.
        ledger.commit();
    });
    database_.run("SELECT body FROM runs", {},
                  [&](const auto& row) { ledger.add(decode<Run>(Json::parse(row.text(0)))); });
    database_.run(
        "SELECT workspace, uid, min(period), sum(member), sum(pool) FROM entries GROUP BY workspace, uid, period / ?",
        {spending_slice.count()}, [&](const Database::Row& row) {
            ledger.count_spending({row.text(0), Uid{static_cast<std::uint32_t>(row.integer(1))}}, row.time(2),
                                  Su{row.integer(3)});
            ledger.count_spending({row.text(0), {}}, row.time(2), Su{row.integer(4)});
        });
    ledger.commit();
    return ledger;
}

Time Store::last_seen() { return from_unix(database_.integer("SELECT last_seen FROM state")); }

void Store::save_reservation(const Reservation& reservation, Time now) {
    database_.run("REPLACE INTO reservations VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                  {format_as(reservation.id), std::int64_t{reservation.state == Reservation::State::live ? 1 : 0},
                   format_as(reservation.payer.user), reservation.payer.workspace, to_unix(reservation.span.start),
                   to_unix(reservation.span.end), encode(reservation).dump(), to_unix(now),
                   text_or_null(reservation.holder().remote_key)});
}

void Store::save(const LedgerCache& ledger, Time last_seen, const std::optional<Receipt>& receipt) {
    const auto& changes = ledger.changes();
    std::int64_t reached = 0;
    database_.transaction([&] {
        for (const auto& [id, before] : changes.reservations) {
            if (const auto* live = ledger.find(id))
                save_reservation(*live, last_seen);
            else if (!changes.closed.contains(id))
                database_.run("DELETE FROM reservations WHERE id = ?", {format_as(id)});
        }
        for (const auto& [id, closed] : changes.closed)
            save_reservation(closed, last_seen);
        for (const auto& [id, before] : changes.runs) {
            if (const auto* run = ledger.find(id))
                database_.run("REPLACE INTO runs VALUES (?, ?)", {format_as(id), encode(*run).dump()});
            else
                database_.run("DELETE FROM runs WHERE id = ?", {format_as(id)});
        }
        for (const auto& entry : changes.entries)
            database_.run("INSERT INTO entries VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                          {to_unix(entry.time), format_as(entry.reservation), entry.payer.workspace,
                           format_as(entry.payer.user), entry.payer.user_name, to_unix(entry.period),
                           parts(entry.member), parts(entry.pool), entry.what, entry.actor});
        for (const auto& use : changes.uses)
            database_.run("INSERT INTO uses VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                          {static_cast<std::int64_t>(use.kind), use.payer.workspace, format_as(use.payer.user),
                           use.payer.user_name, to_unix(use.span.start), to_unix(use.span.end), use.gpus,
                           text_or_null(use.report), format_as(use.reservation), use.end_reason});
        for (const auto& event : changes.events)
            database_.run("INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
                          {to_unix(event.time), format_as(event.user), event.workspace,
                           number_or_null(event.job ? std::optional(event.job->number) : std::nullopt),
                           number_or_null(event.job ? event.job->task : std::nullopt), format_as(event.reservation),
                           std::string(name_of(event.code)), event.message});
        if (receipt)
            Receipts(database_).add(*receipt);
        database_.run("UPDATE state SET reservation = ?, run = ?, last_seen = ?",
                      {ledger.counters().reservation, ledger.counters().run, to_unix(last_seen)});
        reached = progress();
    });
    note_progress(reached);
}

void Store::prune_events(Time before) {
    // A job's events all stay as long as its last one does.
    database_.run("DELETE FROM events AS old WHERE time < ?1 AND NOT EXISTS (SELECT 1 FROM events WHERE job = old.job "
                  "AND time >= ?1)",
                  {to_unix(before)});
}

Store Store::from_backup(const std::string& image) {
    auto database = Database::from_image(image, "the backup");
    if (database.integer("SELECT count(*) FROM sqlite_schema") == 0)
        throw std::runtime_error("the backup is empty");
    Store backup(std::move(database));
    backup.check_whole("the backup is damaged");
    backup.load();
    return backup;
}

void Store::restore(Store& backup) {
    backup.database_.run(
        "UPDATE state SET reservation = max(reservation, ?), run = max(run, ?)",
        {database_.integer("SELECT reservation FROM state"), database_.integer("SELECT run FROM state")});
    for (const auto& key : Keys(database_).all())
        Keys(backup.database_).put(key);
    backup.database_.mark();
    // The one time that it goes back.
    note_progress(0);
    if (progress_file_ && fsync(progress_file_.get()) < 0)
        throw_errno("write the ledger's -progress file");
    database_.replace_with(backup.database_);
    note_progress(progress());
}

} // namespace gpuresv
