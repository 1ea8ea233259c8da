// The policies that gpuresv is compared with. They count the GPUs of one class, for jobs of one node.
//
// Like gpuresv they keep a start for the first in line, fill gaps, pack tightly and release idle bookings.
// A user has one job, which bears the same number, and at most one booking.
#pragma once

#include "tests/sim/dice.h"
#include "tests/sim/slurm.h"

namespace gpuresv::sim {

class Baseline : public Policy {
public:
    enum class Kind {
        // 15 minutes before a booking, it stops as many overstayers as the count falls short by.
        counting,
        // The same, and waiting leases reclaim after `notice`.
        reclaiming,
        // A job ends with its reservation, and none is best-effort.
        hard,
    };

    Baseline(Slurm& slurm, Kind kind, std::uint64_t seed)
        : slurm_(slurm), config_(slurm.site.config), kind_(kind), dice_(seed) {}

    bool book(Uid user, const BookingRequest& request) override;
    void settle() override;
    Time wake_at() const override { return wake_at_; }

private:
    struct Hold {
        Interval span;
        int gpus = 0;
    };
    struct Booking : Hold {
        // Since when no job has used it or waited for it.
        Time idle_since;
        bool was_used = false;
    };
    // In the order in which they are stopped.
    enum class Rank { best_effort, lease, booking };
    struct Admission {
        Rank rank;
        Time guarantee;
        int lot = 0;
    };

    bool due(Time time);
    bool is_best_effort(const Task& task) const { return task.script.request.best_effort && kind_ != Kind::hard; }
    const Booking* booking_of(const Task& task) const;
    void take_stock();
    void release_idle_bookings();
    void count_holds();
    bool fits(const Hold& wanted) const;
    Time earliest(int gpus, Duration length) const;
    bool start(const Task& task, Rank rank, Time guarantee);
    void stop(const Task& task);
    std::vector<const Task*> overstayers();
    int spare_beside_bookings();
    void stop_for_bookings();
    void reclaim_for(const Task& task, Time noticed);
    void admit_booked_jobs();
    void admit_leases();
    void admit_best_effort();

    Slurm& slurm_;
    const Config& config_;
    Kind kind_;
    Dice dice_;
    Time wake_at_ = never;
    std::map<Uid, Booking> bookings_;
    std::map<JobId, Admission> admissions_;
    // Since when each waiting lease has lacked only what overstayers hold.
    std::map<JobId, Time> blocked_since_;
    // The starts that are kept for waiting leases.
    std::vector<Hold> plans_;

    // Of the present pass.
    std::vector<const Task*> waiting_;
    std::vector<Hold> holds_;
    // By node: the GPUs that are free now, and once the stops under way are over.
    std::map<std::string, int> free_;
    std::map<std::string, int> soon_free_;
};

} // namespace gpuresv::sim
