// The promises as invariants. They are judged by what users asked for, were told and got, not by the core's plans.
#pragma once

#include "tests/sim/slurm.h"

namespace gpuresv::sim {

enum class Promise { guarantee, booking, stop, reservation, reason, charge, capacity, policy };

struct Broken : std::runtime_error {
    Broken(Promise which, const std::string& how) : std::runtime_error(how), promise(which) {}
    Promise promise;
};

// A booking as it was accepted, or a workspace's guaranteed_gpus.
struct Booked {
    Uid user{};
    BookingRequest request;
    int nodes = 1;
    Interval span;
    Time created;
    bool is_quota = false;
    // When it was cancelled or released.
    Time closed = never;
    Su penalty{};
    Su charged{};
    // As its owner was last told.
    Time degraded_until;
    // A failure or a window has touched its class since it was made.
    bool troubled = false;
    // Up to when it may be late, because the overstayers on its nodes had to be given notice anew.
    Time excused_until;

    // The first job that waits for it, if it has room for that.
    std::optional<JobId> waiter;
    // That job and how many are in the booking, and since when it has been so.
    std::pair<std::optional<JobId>, std::size_t> situation;
    Time wanted_since = never;
    // What the signals of the jobs on its nodes may add to its wait.
    Duration signal_delay{};
    bool follows_guarantee = false;
    // The attempts that may have been promised room in it.
    std::set<RunId> entrants;

    bool serves(const Task& task) const;
};

class Promises : public Witness {
public:
    Promises(const Slurm& slurm, const LedgerCache& ledger)
        : slurm_(slurm), config_(slurm.site.config), ledger_(ledger) {}

    // What people did, once it is accepted.
    void booked(ReservationId id, Uid user, const BookingRequest& request);
    void extended(ReservationId id, Duration more);
    void extended(const JobId& job, Time until);
    void cancelled(ReservationId id, bool by_administrator);
    void adopted(ReservationId id, Uid user);
    // Before the commit of a change that somebody asked for.
    void ledger_changed(const LedgerCache::Changes& changes);
    // Before Slurm cancels it.
    void job_cancelled(std::uint32_t number);
    // They have failed, are drained, or have a new window.
    void nodes_lost(const Names& nodes);
    // The waiting jobs may now start there instead.
    void nodes_freed(const Names& nodes);
    void daemon_returned();

    // Before each commit.
    void read(const LedgerCache::Changes& changes);
    // Whenever the daemon has nothing more to do, or has died.
    void check(const Memory& memory);
    // The part of that which does not depend on the ledger.
    void check_jobs(const Memory& memory) const;
    void daemon_died();
    // Once all nodes are back and nothing is left to happen.
    void check_last_reasons(const Memory& memory) const;
    void check_all_closed() const;

    void time_passes(Time next) override;
    void granted(const Task& task) override;
    void started(const Task& task) override;
    void signalled(const Task& task) override;
    void stop_began(const Task& task) override;
    void ended(const Task& task, Ending ending) override;

    // If set, the others may be broken.
    std::optional<Promise> only;

private:
    struct Attempt {
        Time guarantee;
        // From when it may be stopped, by the warning that it was given.
        Time noticed = never;
        bool evicted = false;
    };
    // A stop that only the start of a waiting job can justify.
    struct Debt {
        JobId victim;
        // With the other components of a heterogeneous job.
        Placement held;
        // Where a start pays the debt: the victim's nodes, and those on which room has come up since.
        Names nodes;
        // The victim's nodes, and those that a waiting job may need together with them.
        Names needed;
        // The jobs that may reclaim from it, by number.
        std::set<std::uint32_t> waiting;
        Time due;
    };
    // One user's jobs, since the last time that none ran. In GPU-seconds.
    struct Account {
        std::int64_t ran = 0;
        std::int64_t recorded = 0;
        Su owed{};
        Su charged{};
    };

    // promise_stops.cpp
    void note_grant(const Task& task);
    void lose_booking(ReservationId id);
    bool is_under_window(const Task& task) const;
    bool serves_headroom(const Debt& debt) const;
    bool serves_headroom(const Debt& debt, const std::string& gpu_class, int gpus) const;
    void booking_moved(const Placement& from, const Placement& to);
    bool has_open_booking(const Task& task) const;
    Names nodes_for(const Script& script) const;
    Duration longest_least_lead(const Names& nodes) const;
    void forgive_stops(const Names& nodes);
    // promise_bookings.cpp
    bool class_is_troubled(const std::string& gpu_class) const;
    bool is_out(const std::string& node, Interval span) const;
    bool window_is_near(const Booked& booking, ReservationId id) const;
    std::vector<const Task*> occupants(ReservationId id, const Booked& booking) const;
    std::vector<const Task*> claimants(ReservationId id, Booked& booking) const;
    Time own_guarantee(const Task& task) const;
    void watch_waiters(ReservationId id, Booked& booking);
    Time due_time(const Booked& booking) const;
    void check_holding(ReservationId id, Booked& booking) const;
    void check_bookings();
    // promises.cpp
    void require(Promise promise, bool kept, const std::function<std::string()>& how) const;
    void told_of_losses(const Reservation& booking);
    void excuse_lateness(const Names& nodes);
    void follow_moves(const LedgerCache::Changes& changes);
    void check_admission(const Task& task) const;
    void check_capacity() const;
    void check_reasons(const Memory& memory) const;
    // promise_policy.cpp
    void check_release(const Task& task) const;
    void check_order(const Task& task) const;
    void check_weight(const Task& task) const;
    void check_access() const;
    // promise_charges.cpp
    Su price(std::int64_t gpu_seconds) const;
    void close(Booked& booking, bool penalised);
    void read_charges(const LedgerCache::Changes& changes);
    void check_charge(const Booked& booking, const Reservation& reservation) const;
    void check_accounts();

    const Slurm& slurm_;
    const Config& config_;
    const LedgerCache& ledger_;
    std::map<ReservationId, Booked> bookings_;
    std::map<JobId, Attempt> attempts_;
    std::vector<Debt> debts_;
    std::map<Uid, Account> accounts_;
    // The jobs for which overstayers have been stopped.
    std::set<std::uint32_t> reclaimed_for_;
    // Up to when all bookings may be late, because the daemon was down and could give no notice.
    Time outage_excuses_until_;
};

} // namespace gpuresv::sim
