#include "common/store/sqlite.h"

#include <algorithm>
#include <array>
#include <sqlite3.h>
#include <string_view>
#include <system_error>

namespace gpuresv {
namespace {

// The header, as SQLite's file format defines it.
constexpr int header_size = 100;
constexpr std::string_view header_start = "SQLite format 3";
// Two bytes, which are 2 in a file that keeps a write-ahead log and 1 in any other.
constexpr int versions_at = 18;
// The mark is the suggested cache size, because that is the one field which SQLite does not need and gpuresv has not
// used. It has four bytes, which are all 0 unless it is set.
constexpr int mark_at = 48;
constexpr std::string_view no_mark{"\0\0\0\0", 4};

void clear_log_and_mark(unsigned char* file, sqlite3_int64 size) {
    if (size < header_size)
        return;
    std::fill_n(file + versions_at, 2, 1);
    std::fill_n(file + mark_at, no_mark.size(), 0);
}

} // namespace

std::int64_t Database::Row::integer(int column) const { return sqlite3_column_int64(statement_, column); }

std::string Database::Row::text(int column) const {
    const auto* text = sqlite3_column_text(statement_, column);
    return text ? reinterpret_cast<const char*>(text) : "";
}

Database::Database(const std::string& path) : Database(path, path) {}

Database::Database(const std::string& path, std::string name)
    : name_(std::move(name)), handle_(nullptr, sqlite3_close_v2) {
    sqlite3* raw = nullptr;
    const int result = sqlite3_open(path.c_str(), &raw);
    handle_.reset(raw);
    check(result);
    sqlite3_busy_timeout(raw, 2000);
}

Database Database::from_image(const std::string& image, const std::string& name) {
    Database database(":memory:", name);
    auto* copy = static_cast<unsigned char*>(sqlite3_malloc64(image.size() + 1));
    if (!copy)
        throw std::bad_alloc();
    std::copy(image.begin(), image.end(), copy);
    const auto size = static_cast<sqlite3_int64>(image.size());
    // A database in memory cannot keep a log.
    clear_log_and_mark(copy, size);
    database.check(sqlite3_deserialize(database.handle_.get(), "main", copy, size, size,
                                       SQLITE_DESERIALIZE_FREEONCLOSE | SQLITE_DESERIALIZE_RESIZEABLE));
    return database;
}

void Database::check(int result) const {
    if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE)
        return;
    auto text = name_ + ": " + sqlite3_errmsg(handle_.get());
    if (result == SQLITE_CORRUPT || result == SQLITE_NOTADB)
        throw Damage(text);
    // By itself, "disk I/O error" may be a quota, a read-only file system or a failing disk.
    if (const int cause = sqlite3_system_errno(handle_.get());
        cause != 0 && (result == SQLITE_IOERR || result == SQLITE_CANTOPEN))
        text += " (" + std::generic_category().message(cause) + ')';
    throw std::runtime_error(text);
}

void Database::script(const std::string& sql) {
    check(sqlite3_exec(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

void Database::run(const std::string& sql, const Values& values, const std::function<void(const Row&)>& each) {
    auto found = statements_.find(sql);
    if (found == statements_.end()) {
        sqlite3_stmt* raw = nullptr;
        check(sqlite3_prepare_v2(handle_.get(), sql.c_str(), -1, &raw, nullptr));
        found = statements_.try_emplace(sql, raw, sqlite3_finalize).first;
    }
    const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement(found->second.get(), sqlite3_reset);
    int index = 0;
    for (const auto& value : values) {
        if (const auto* number = std::get_if<std::int64_t>(&value))
            check(sqlite3_bind_int64(statement.get(), ++index, *number));
        else if (const auto* text = std::get_if<std::string>(&value))
            check(sqlite3_bind_text64(statement.get(), ++index, text->data(), text->size(), nullptr, SQLITE_UTF8));
        else
            check(sqlite3_bind_null(statement.get(), ++index));
    }
    int result = SQLITE_ROW;
    while ((result = sqlite3_step(statement.get())) == SQLITE_ROW)
        if (each)
            each(Row(statement.get()));
    check(result);
}

std::int64_t Database::integer(const std::string& sql, const Values& values) {
    std::int64_t value = 0;
    run(sql, values, [&](const Row& row) { value = row.integer(0); });
    return value;
}

void Database::transaction(const std::function<void()>& body) {
    run("BEGIN IMMEDIATE");
    try {
        body();
        run("COMMIT");
    } catch (...) {
        // Fails if SQLite has rolled back by itself, as it does on a full disk.
        sqlite3_exec(handle_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
        throw;
    }
}

std::optional<Database::Header> Database::header() const {
    // Through SQLite's own descriptor, because closing a second one would drop this process's locks on the file.
    sqlite3_file* file = nullptr;
    check(sqlite3_file_control(handle_.get(), "main", SQLITE_FCNTL_FILE_POINTER, static_cast<void*>(&file)));
    std::array<char, header_size> bytes{};
    const std::string_view text(bytes.data(), bytes.size());
    if (!file->pMethods || file->pMethods->xRead(file, bytes.data(), header_size, 0) != SQLITE_OK ||
        !text.starts_with(header_start))
        return std::nullopt;
    return Header{.keeps_log = text[versions_at] != 1, .marked = text.substr(mark_at, no_mark.size()) != no_mark};
}

// That many pages are as much as SQLite caches by default.
void Database::mark() { script("PRAGMA default_cache_size = 500"); }

std::string Database::image() {
    sqlite3_int64 size = 0;
    const std::unique_ptr<unsigned char, void (*)(void*)> bytes(sqlite3_serialize(handle_.get(), "main", &size, 0),
                                                                sqlite3_free);
    if (!bytes)
        throw std::runtime_error(name_ + ": cannot be copied: " + sqlite3_errmsg(handle_.get()));
    clear_log_and_mark(bytes.get(), size);
    return {reinterpret_cast<const char*>(bytes.get()), static_cast<std::size_t>(size)};
}

void Database::replace_with(Database& source) {
    auto* copying = sqlite3_backup_init(handle_.get(), "main", source.handle_.get(), "main");
    const int result = copying ? sqlite3_backup_step(copying, -1) : SQLITE_ERROR;
    check(sqlite3_backup_finish(copying));
    if (result != SQLITE_DONE)
        throw std::runtime_error(name_ + ": " + sqlite3_errstr(result));
}

} // namespace gpuresv
