// SQLite's handles in C++ terms. Failures throw std::runtime_error with the file and SQLite's cause.
#pragma once

#include "common/base/time.h"

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <variant>
#include <vector>

struct sqlite3;
struct sqlite3_stmt;

namespace gpuresv {

// The file's content is wrong, as opposed to its disk or its permissions.
struct Damage : std::runtime_error {
    using runtime_error::runtime_error;
};

class Database {
public:
    using Value = std::variant<std::monostate, std::int64_t, std::string>;
    using Values = std::vector<Value>;

    class Row {
    public:
        explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
        std::int64_t integer(int column) const;
        Time time(int column) const { return from_unix(integer(column)); }
        std::string text(int column) const;

    private:
        sqlite3_stmt* statement_;
    };

    explicit Database(const std::string& path);
    // A database in memory, from the bytes of a file.
    static Database from_image(const std::string& image, const std::string& name);

    // Several statements, without values.
    void script(const std::string& sql);
    // Values only ever reach SQL through `values`.
    void run(const std::string& sql, const Values& values = {}, const std::function<void(const Row&)>& each = {});
    // The first column of the last row, or 0.
    std::int64_t integer(const std::string& sql, const Values& values = {});
    void transaction(const std::function<void()>& body);

    struct Header {
        bool keeps_log = false;
        bool marked = false;
    };
    // What the file itself says, whatever its write-ahead log holds. Nothing if it is not a database's file.
    std::optional<Header> header() const;
    // Puts a mark in the header. SQLite writes it to the log first, so the file has it only after a checkpoint.
    void mark();

    // The whole database as it was at one moment. It has no mark, and keeps no log.
    std::string image();
    void replace_with(Database& source);

private:
    Database(const std::string& path, std::string name);
    void check(int result) const;

    std::string name_;
    std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
    std::map<std::string, std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>> statements_;
};

} // namespace gpuresv
