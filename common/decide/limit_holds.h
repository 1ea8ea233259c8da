// Tells which waiting jobs one of Slurm's limits holds. Nothing is planned, released or stopped for such a job.
#pragma once

#include "common/decide/pass.h"

namespace gpuresv {

// Nothing if Slurm has named no limit for the job.
std::optional<Reason> limit_hold(const Pass& pass, const Job& job);

// A booking would never start if the overstayers on its own nodes used up its job's limit. So that job goes on to stop
// them, where that is sure to bring it within the limit.
class LimitsInBookings {
public:
    explicit LimitsInBookings(const Pass& pass) : pass_(pass) {}

    bool is_lifted_by_stops(const Job& job, int gpus, const Reservation& booking);

private:
    // Of the running jobs that count against one limit.
    struct Use {
        int gpus_to_be_freed = 0;
        bool others_stay = false;
        // A job that does not count against the limit could be stopped on the booking's nodes as well.
        bool has_other_victims = false;
    };

    Use use_of(const std::string& limit, const Job& job, const Reservation& booking) const;

    const Pass& pass_;
    std::map<std::tuple<ReservationId, Uid, std::string, std::string>, Use> known_;
};

} // namespace gpuresv
