// Questions about the past, answered from the ledger on disk.
#pragma once

#include "common/model/ledger_cache.h"
#include "common/store/sqlite.h"

namespace gpuresv {

// Whose records someone may see: everyone's, or their own and those of the workspaces that they manage.
struct Scope {
    bool everyone = false;
    Uid user{};
    Names workspaces;
};

struct EventQuery {
    // An array's number stands for its tasks too, and a task also gets what its array was told.
    std::optional<JobId> job;
    // With an id, the first events after it. Without, the latest.
    std::optional<std::int64_t> after;
    int limit = 0;
};

// In GPU-seconds, but for the last two.
struct Usage {
    std::string workspace;
    std::string user;
    std::int64_t booked = 0;
    std::int64_t used = 0;
    std::int64_t leased = 0;
    std::int64_t overstay = 0;
    std::int64_t best_effort = 0;
    int no_shows = 0;
    Su cost{};
};

// An SQL expression for a number, an enumeration or a flag in the JSON `body` of a stored record.
std::string stored_number(const std::string& member);

class History {
public:
    explicit History(Database& database) : database_(database) {}

    std::optional<Reservation> reservation(ReservationId id);
    bool has_remote_key(const std::string& key);
    // The latest that are over, in ascending order.
    std::vector<Reservation> closed_reservations(const Scope& scope, int limit);
    std::vector<Entry> entries(ReservationId id);
    // A member's entries, or with no user the pool's, for reservations that start in `period`.
    std::vector<Entry> entries(const std::string& workspace, std::optional<Uid> user, Interval period);
    std::vector<Event> events(const Scope& scope, const EventQuery& query);
    // `ongoing` is the use that the ledger does not have yet, because its jobs still run.
    std::vector<Usage> usage(const Scope& scope, Interval span, const std::vector<Use>& ongoing);

private:
    std::vector<Entry> entries_where(const std::string& condition, const Database::Values& values);

    Database& database_;
};

} // namespace gpuresv
