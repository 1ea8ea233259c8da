// The live part of the ledger, in memory. Changes are journalled until they are stored or rolled back.
#pragma once

#include "common/ledger/records.h"
#include "common/ledger/run.h"
#include "common/ledger/timetable.h"

#include <map>
#include <set>

namespace gpuresv {

// Whose spending: a member's, or with no user the pool's.
struct Purse {
    std::string workspace;
    std::optional<Uid> user;

    auto operator<=>(const Purse&) const = default;
};

// Spending is summed in slices this long. Every zone's midnight falls between two.
inline constexpr Duration spending_slice = 15min;

class Books {
public:
    // In order of id.
    using List = std::vector<const Reservation*>;

    struct Changes {
        // What each was before; nothing if it is new. It is gone if it is neither live nor in `closed`.
        std::map<ReservationId, std::optional<Reservation>> reservations;
        std::map<RunId, std::optional<Run>> runs;
        std::map<ReservationId, Reservation> closed;
        std::vector<Entry> entries;
        std::vector<Use> uses;
        std::vector<Event> events;

        bool empty() const {
            return reservations.empty() && runs.empty() && closed.empty() && entries.empty() && uses.empty() &&
                   events.empty();
        }
    };

    // The last ids given out.
    struct Counters {
        std::int64_t reservation = 0;
        std::int64_t run = 0;
    };

    Books() = default;
    explicit Books(Counters counters) : counters_(counters), committed_counters_(counters) {}
    // Not copied, because the lists point into it.
    Books(Books&&) = default;
    Books& operator=(Books&&) = default;

    const std::map<ReservationId, Reservation>& reservations() const { return reservations_; }
    const std::map<RunId, Run>& runs() const { return runs_; }
    const Reservation* find(ReservationId id) const;
    const Run* find(RunId id) const;
    List of_user(Uid user) const;
    // Those that have, or have had, a reservation.
    Names workspaces() const;
    List of_workspace(const std::string& workspace) const;
    List team_bookings(const std::string& workspace) const;
    List unbilled() const;
    // Each live reservation is in one of these two. One that is edited is unlisted until that is committed.
    const Timetable& timetable() const { return timetable_; }
    const List& unlisted() const { return unlisted_; }
    // The user's own bookings in any workspace, and the team bookings of `workspace`.
    List bookings_for(Uid user, const std::string& workspace) const;

    // A record with no id gets the next.
    const Reservation& add(Reservation reservation);
    const Run& add(Run run);
    // Not for the owner, which `hand_over` changes.
    Reservation& edit(ReservationId id);
    Run& edit(RunId id);
    void hand_over(ReservationId id, const Payer& payer);
    // Keeps a reservation that is over, live until now or not, for the record.
    void close(Reservation reservation);
    // Drops it without a trace.
    void forget(ReservationId id);
    void forget(RunId id);

    void append(Entry entry);
    void append(Use use);
    void append(Event event);

    // On reservations that start in `period`.
    Su spent(const Purse& purse, Interval period) const;
    void count_spending(const Purse& purse, Time start, Su amount);

    const Changes& changes() const { return changes_; }
    Counters counters() const { return counters_; }
    // New reservations get no lower id.
    void number_from(std::int64_t first);
    void commit();
    void roll_back();

private:
    void remember(ReservationId id);
    void remember(RunId id);
    void index(const Reservation& reservation, bool present);
    void settle(const Reservation& reservation);
    void put(const Reservation& reservation);
    void drop(ReservationId id);
    void count_spending(const Entry& entry, int sign);

    std::map<ReservationId, Reservation> reservations_;
    std::map<RunId, Run> runs_;
    std::map<Uid, List> by_user_;
    std::map<std::string, List> by_workspace_;
    std::map<std::string, List> team_bookings_;
    // With those that have been edited since the last commit.
    List unbilled_;
    Timetable timetable_;
    List unlisted_;
    std::map<Purse, std::map<Time, Su>> spending_;
    Counters counters_;
    Counters committed_counters_;
    Changes changes_;
};

} // namespace gpuresv
