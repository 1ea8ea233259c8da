// The live part of the ledger, in memory. Changes are journalled until they are stored or rolled back.
#pragma once

#include "common/model/run.h"

#include <map>
#include <set>

namespace gpuresv {

// The actor of what nobody asked for.
inline const std::string by_gpuresv = "gpuresv";

// A charge, or a refund if negative.
struct Entry {
    Time time;
    ReservationId reservation{};
    Payer payer;
    // The reservation's start, which decides the budget period.
    Time period;
    Su member{};
    Su pool{};
    // "booked", "leased", "extended", "refund", "penalty", "waived", "overstay", "adopted", "degraded", "restored".
    std::string what;
    std::string actor;
};

// Time that a job spent on GPUs.
struct Use {
    enum class Kind { booking, lease, overstay, best_effort };

    Kind kind;
    Payer payer;
    Interval span;
    int gpus = 0;

    // Only of an overstay that another cluster's controller reported: its key against repeats, and the rest of it.
    std::string report;
    ReservationId reservation{};
    std::string end_reason;
};

struct Event {
    // Given when it is stored.
    std::int64_t id = 0;
    Time time;
    Uid user{};
    std::string workspace;
    std::optional<JobId> job;
    ReservationId reservation{};
    Code code;
    std::string message;
};

// Bookings by start and by node, so that a decision need not visit each of those that lie far ahead.
class Timetable {
public:
    // A booking's share of one node.
    struct Entry {
        Interval span;
        ReservationId booking{};
        GpuCount gpus;
        int cores = 0;
        Megabytes memory = 0;
        Uid owner{};
    };
    // In order of start.
    using Entries = std::vector<Entry>;

    // Only a booking that is whole, and needs no attention until it is about to open.
    static bool takes(const Reservation& reservation);

    // It must stay in its place, unchanged, until it is removed.
    void add(const Reservation& booking);
    void remove(const Reservation& booking);

    const std::map<std::string, Entries>& by_node() const { return by_node_; }
    const Entries& on(const std::string& node) const;
    std::vector<const Reservation*> starting_by(Time time) const;
    // `never` if there is none.
    Time first_start_after(Time time) const;

private:
    std::map<std::string, Entries> by_node_;
    std::map<std::pair<Time, ReservationId>, const Reservation*> by_start_;
};

// Whose spending: a member's, or with no user the pool's.
struct BudgetAccount {
    std::string workspace;
    std::optional<Uid> user;

    auto operator<=>(const BudgetAccount&) const = default;
};

// Spending is summed in slices this long. Every zone's midnight falls between two.
inline constexpr Duration spending_slice = 15min;

class LedgerCache {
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

    LedgerCache() = default;
    explicit LedgerCache(Counters counters) : counters_(counters), committed_counters_(counters) {}
    // Not copied, because the lists point into it.
    LedgerCache(LedgerCache&&) = default;
    LedgerCache& operator=(LedgerCache&&) = default;

    const std::map<ReservationId, Reservation>& reservations() const { return reservations_; }
    const std::map<RunId, Run>& runs() const { return runs_; }
    const Reservation* find(ReservationId id) const;
    const Run* find(RunId id) const;
    List of_user(Uid user) const;
    // Without the leases, of which a user may have thousands.
    List bookings_of(Uid user) const;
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
    Su spent(const BudgetAccount& account, Interval period) const;
    void count_spending(const BudgetAccount& account, Time start, Su amount);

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
    std::map<Uid, List> bookings_by_user_;
    std::map<std::string, List> by_workspace_;
    std::map<std::string, List> team_bookings_;
    // With those that have been edited since the last commit.
    List unbilled_;
    Timetable timetable_;
    List unlisted_;
    std::map<BudgetAccount, std::map<Time, Su>> spending_;
    Counters counters_;
    Counters committed_counters_;
    Changes changes_;
};

} // namespace gpuresv
