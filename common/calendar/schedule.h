// The ledger and what Slurm shows, drawn into one calendar and kept in step with it while a decision changes them.
#pragma once

#include "common/calendar/calendar.h"
#include "common/model/ledger_cache.h"

namespace gpuresv {

// The start that is kept free for a job at the head of the lease queue.
struct Plan {
    Placement placement;
    Interval span;
    // A job without GPUs comes before it on its nodes, and a fence would keep that one out.
    bool follows_cpu_job = false;
};

class Schedule : public World {
public:
    Schedule(const World& world, LedgerCache& cache, const std::vector<Plan>& plans);

    Slots slots(const Placement& placement) const { return slots_of(placement, cluster()); }
    // These two have their tenants.
    Slots slots(const Reservation& booking) const;
    Slots slots(const Run& run) const;

    // By managed node of one of Slurm's reservations, its cores there that no job in it holds.
    std::map<NodeIndex, int> idle_cores_of(const Window& window) const;

    // The jobs that draw on a booking, now or later.
    std::vector<const Run*> runs_in(const Reservation& booking) const;
    bool has_runs(const Reservation& booking) const;
    // What they take of it during `span`. A job counts until it has really ended.
    Load used(const Reservation& booking, NodeIndex node, Interval span, RunId except = RunId::none) const;

    const Reservation& add(Reservation booking);
    const Run& add(Run run);
    // `edit` may also end the booking or forget the run.
    void change(const Reservation& booking, const std::function<void(Reservation&)>& edit);
    void change(const Run& run, const std::function<void(Run&)>& edit);
    void move(const Reservation& booking, Placement placement);

    void tell(const Run& run, Code code, const std::string& message);
    void tell(const Reservation& booking, Code code, const std::string& message);

    LedgerCache& ledger;
    Calendar calendar;
    // Bookings whose nodes are being cleared for a job. They stay there, and that job enters first.
    std::set<ReservationId> being_cleared;
    // Bookings of the timetable whose node, or its class of GPUs, is gone.
    std::set<ReservationId> stranded;

private:
    void draw_timetable();
    void draw_slurm();
    void draw_reserved_cores(const Window& window);
    std::vector<const Job*> jobs_in(const Window& window) const;
    void draw_ungated(const Job& job);
    void draw(const Reservation& booking);
    void erase(const Reservation& booking);
    void draw(const Run& run);
    void index(const Run& run, bool present);
    void redraw(ReservationId id);

    std::map<ReservationId, std::set<RunId>> runs_by_booking_;
};

} // namespace gpuresv
