// A reservation app that counts GPUs per class and fails now and then, the thread that calls it, and what must hold
// with it as the ledger.
#pragma once

#include "tests/sim/dice.h"
#include "tests/sim/promises.h"

namespace gpuresv::sim {

class App : public Witness {
public:
    App(const Slurm& slurm, const LedgerCache& ledger) : slurm_(slurm), ledger_(ledger) {}

    // What people do there. Bookings are found by name, and a refusal changes nothing.
    bool book(Uid user, const BookingRequest& request);
    void cancel(const std::string& name);
    // An open booking is superseded by a new one, and a later one grows.
    void extend(const std::string& name, Duration more);
    void adopt(const std::string& name, Uid user);
    void extend_job(std::uint32_t number, Duration more);

    // One round of calls. Returns whether it left anything for a pass.
    bool serve(app::State& state);
    Time wake_at(const app::State& state) const;
    void daemon_died();
    void check_all_closed(const app::State& state) const;

    void time_passes(Time next) override;
    void granted(const Task& task) override;
    void signalled(const Task& task) override;
    void stop_began(const Task& task) override;

private:
    // app.cpp
    app::Row* live_row(const std::function<bool(const Reservation&)>& suits);
    bool has_room(const Reservation& wanted) const;
    const Reservation& add(Reservation row, ReservationId continued_from = ReservationId::none);
    void close(app::Row& row, const std::string& reason);
    void supersede(app::Row& row, Duration more);
    bool poll(app::State& state);
    app::Answer answer(const app::Ask& ask);
    // app_promises.cpp
    bool is_in_use(const Reservation& lease) const;

    const Slurm& slurm_;
    const LedgerCache& ledger_;
    Dice dice_{1};
    std::map<ReservationId, app::Row> rows_;
    std::map<std::string, ReservationId> by_key_;
    Interval outage_;
    Time polled_at_;
    Time changed_at_;
    // From when calls have got through.
    Time in_touch_since_ = never;
    std::map<ReservationId, Time> unused_since_;
    std::map<JobId, Time> guarantees_;
    // The last poll before each job was released.
    std::map<JobId, Time> released_after_;
    // By user, when a booking was last taken from them.
    std::map<Uid, Time> lost_booking_at_;
};

} // namespace gpuresv::sim
