// The live part of the ledger, in memory. Changes are journalled until they are stored or rolled back.
#pragma once

#include "common/ledger/records.h"
#include "common/ledger/run.h"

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

    const std::map<ReservationId, Reservation>& reservations() const { return reservations_; }
    const std::map<RunId, Run>& runs() const { return runs_; }
    const Reservation* find(ReservationId id) const;
    const Run* find(RunId id) const;
    std::vector<const Reservation*> of_user(Uid user) const;
    std::vector<const Reservation*> team_bookings(const std::string& workspace) const;
    // The user's own bookings in any workspace, and the team bookings of `workspace`.
    std::vector<const Reservation*> bookings_for(Uid user, const std::string& workspace) const;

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
    void commit();
    void roll_back();

private:
    std::vector<const Reservation*> all_of(const std::set<ReservationId>* ids) const;
    void remember(ReservationId id);
    void remember(RunId id);
    void put(const Reservation& reservation);
    void drop(ReservationId id);
    void count_spending(const Entry& entry, int sign);

    std::map<ReservationId, Reservation> reservations_;
    std::map<RunId, Run> runs_;
    std::map<Uid, std::set<ReservationId>> by_user_;
    std::map<std::string, std::set<ReservationId>> team_bookings_;
    std::map<Purse, std::map<Time, Su>> spending_;
    Counters counters_;
    Counters committed_counters_;
    Changes changes_;
};

} // namespace gpuresv
