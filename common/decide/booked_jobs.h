// Starts jobs in their bookings, and clears overstayers out of the way for them.
#pragma once

#include "common/decide/admission.h"

namespace gpuresv {

// Overstayers are being cleared out of a booking's nodes for one job.
struct Clearing {
    ReservationId booking{};
    // Where the job is to start. Empty until a stop has begun there.
    Placement nodes;
};
using Clearings = std::map<JobId, Clearing>;

// Keeps the bookings that are being cleared where they are, and others off what they are cleared of.
void protect_clearings(Schedule& schedule, const Clearings& clearings);

class BookedJobs {
public:
    // `earlier` are the last pass's clearings.
    BookedJobs(Admission& admission, const Clearings& earlier)
        : admission_(admission), pass_(admission.pass), earlier_(earlier) {}

    void admit_all(std::vector<Waiting>& waiting);
    Outcome try_bookings(Waiting& job);

    // Null unless a stop has begun for the job's next task.
    const Clearing* begun_clearing(const Waiting& job) const;
    // `stopped_on` is empty until a stop has begun.
    void note_clearing(const Waiting& job, const Reservation& booking, const Slots& stopped_on);
    const Clearings& clearings() const { return clearings_; }
    // Those of them for which a stop has begun in this pass.
    Clearings new_clearings() const;
    // The open bookings that a job waits to use.
    const std::set<ReservationId>& in_demand() const { return in_demand_; }

private:
    class Start;

    Reason why_no_room(const Waiting& job, const Reservation& booking, bool may_lease) const;

    Admission& admission_;
    Pass& pass_;
    const Clearings& earlier_;
    Clearings clearings_;
    std::set<ReservationId> in_demand_;
    // One user's jobs with one request match the same bookings, but for whether they have been requeued.
    std::map<std::tuple<const Demand*, Uid, bool>, Matches> matches_;
};

} // namespace gpuresv
