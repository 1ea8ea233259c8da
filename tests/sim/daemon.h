// The real decision code, driven as gpuresvd drives it and held to the promises.
#pragma once

#include "tests/sim/app.h"

namespace gpuresv::sim {

inline constexpr Uid administrator{0};

// Tampers with the outcome of each pass, before it is stored and applied.
using Bug = std::function<void(Decisions&, LedgerCache&, const Slurm&)>;
using AppBug = std::function<void(app::State&)>;

// Sums up all orders, fences, events and charges of this process. Equal digests show that a change altered no decision.
std::string digest();

class Daemon : public Policy {
public:
    explicit Daemon(Slurm& cluster);

    // The API. Bookings are found by name, and a refusal or a daemon that is down changes nothing.
    bool book(Uid user, const BookingRequest& request) override;
    void cancel(const std::string& name, bool series, bool by_administrator);
    void extend(const std::string& name, Duration more);
    void extend_job(std::uint32_t number, Duration more);
    void adopt(const std::string& name, Uid user);

    // It dies in the next pass that has orders, of which the dice choose those that arrive.
    void crash(Duration outage, Dice dice) { crash_ = {outage, dice}; }

    void settle() override;
    Time wake_at() const override;
    void check_at_rest() const;

    Slurm& slurm;
    LedgerCache ledger;
    Promises promises{slurm, ledger};
    // In their place, if the site has one.
    std::optional<App> app;
    Bug bug;
    AppBug app_bug;
    // Prints events, orders and where the bookings stand.
    bool verbose = false;
    std::int64_t passes = 0;
    // Those that saw a job as it no longer was, or missed one.
    std::int64_t stale_passes = 0;

private:
    bool transact(const std::function<void(Schedule&)>& work);
    void change_booking(const std::string& name, const std::function<void(Schedule&, const Reservation&)>& work);
    void commit();
    bool read_queue();
    bool pass();
    bool apply(const Decisions& decisions);

    std::map<Uid, Person> people_;
    Directory directory_;
    Memory memory_;
    app::State app_state_;
    Time last_seen_ = epoch;
    Time wake_at_ = epoch;
    Time whole_queue_at_ = never;
    // When it reads the whole queue at the latest, if it has missed a change.
    Time stale_until_ = never;
    // The owners of the jobs that had orders in the last pass.
    std::set<Uid> ordered_;
    Cluster cluster_read_;
    std::optional<std::pair<Duration, Dice>> crash_;
    bool down_ = false;
};

} // namespace gpuresv::sim
