#include "common/store/keys.h"

namespace gpuresv {

std::vector<ServiceKey> Keys::where(const std::string& condition, const Database::Values& values) {
    std::vector<ServiceKey> found;
    database_.run("SELECT hash, name, prefix, may_write, created, last_used, revoked FROM keys WHERE " + condition +
                      " ORDER BY created, name",
                  values, [&](const Database::Row& row) {
                      const auto time_if_any = [&](int column) {
                          return row.integer(column) == 0 ? std::nullopt : std::optional(row.time(column));
                      };
                      found.push_back({row.text(0), row.text(1), row.text(2), row.integer(3) != 0, row.time(4),
                                       time_if_any(5), time_if_any(6)});
                  });
    return found;
}

std::vector<ServiceKey> Keys::all() { return where("true"); }

std::optional<ServiceKey> Keys::in_force(const std::string& hash) {
    const auto found = where("hash = ? AND NOT revoked", {hash});
    return found.empty() ? std::nullopt : std::optional(found.front());
}

bool Keys::serve_a_controller() { return !where("may_write AND last_used AND NOT revoked").empty(); }

void Keys::put(const ServiceKey& key) {
    database_.run("REPLACE INTO keys VALUES (?, ?, ?, ?, ?, ?, ?)",
                  {key.hash, key.name, key.prefix, std::int64_t{key.may_write ? 1 : 0}, to_unix(key.created),
                   to_unix(key.last_used.value_or(Time{})), to_unix(key.revoked.value_or(Time{}))});
}

bool Keys::revoke(const std::string& name, Time now) {
    return database_.integer("UPDATE keys SET revoked = ? WHERE name = ? AND NOT revoked RETURNING 1",
                             {to_unix(now), name}) != 0;
}

} // namespace gpuresv
