// What every stage of a pass works on: the schedule, and the timers, reasons and orders that the pass puts out.
// Whatever else a stage needs is among its arguments.
#pragma once

#include "common/calendar/schedule.h"
#include "common/decide/pending_reasons.h"
#include "common/request/matching.h"

namespace gpuresv {

// When the next pass is needed, even if nothing happens until then.
class Timers {
public:
    explicit Timers(const World& world) : now_(world.now), seen_in_part_(world.seen_in_part) {}

    // Asks for a pass at `time`, unless that has come.
    void set(Time time) { next_ = time > now_ ? std::min(next_, time) : next_; }
    void ask_for_another_pass() { next_ = now_; }

    // Returns whether `time` has come, and sets a timer for it if it has not.
    [[nodiscard]] bool reached_or_set(Time time) {
        set(time);
        return time <= now_;
    }

    // The same for a signal, a stop or the release of a no-show. These must not rest on a part of the queue, because
    // the job that they are for may have been cancelled. So the timer also asks for a read of the whole queue.
    [[nodiscard]] bool reached_with_full_read(Time time) {
        if (time <= now_ && !seen_in_part_)
            return true;
        full_read_ = std::min(full_read_, std::max(time, now_));
        next_ = std::min(next_, full_read_);
        return false;
    }

    Time next() const { return next_; }
    Time next_full_read() const { return full_read_; }

private:
    Time now_;
    bool seen_in_part_;
    Time next_ = never;
    Time full_read_ = never;
};

class LedgerBackend;

struct JobOrder {
    JobId job;
    // 0 for an array task that has no record of its own yet.
    std::uint32_t record = 0;
    Order order;
    Uid user{};
};

struct Decisions {
    std::vector<JobOrder> orders;
    // Lines for the terminals of srun and salloc, by record.
    std::vector<std::pair<std::uint32_t, std::string>> notices;
    // All that should exist.
    std::vector<Fence> fences;
    Names guards;
    Names nodes_to_wake;
    // When to decide again, even if nothing happens.
    Time wake_at = never;
    // From when on a decision waits for an observation that is not `seen_in_part`.
    Time whole_queue_at = never;
};

class Pass : public Schedule {
public:
    Pass(const World& world, LedgerCache& cache, LedgerBackend& kept_by, const std::vector<Plan>& plans,
         PendingReasons::Memory& told);

    const Job* job(const JobId& id) const { return seen.job(id); }
    bool knows_job(std::uint32_t number) const;
    // Null also for a run that this pass has added.
    const Run* run_of(const JobId& id) const;
    // A copy, so that the stage may add and forget runs.
    std::vector<const Run*> all_runs() const;
    // The bookings that open within the warning lead or are not in the timetable, in order of id. It sets a timer for
    // when the next comes that near.
    Bookings watch_near_bookings();

    void order(const Job& job, Order order) { this->order(job, std::move(order), job.id); }
    // For one task of an array's record.
    void order(const Job& job, Order order, const JobId& task);
    // Does nothing for a batch job, whose own node writes warnings into its output.
    void show_at_terminal(const JobId& id, const std::string& line);
    // An event of a running job that is also shown at its terminal.
    void announce(const Run& run, Code code, const std::string& message);
    // Ends the pass, and returns its orders and timers.
    Decisions finish();

    LedgerBackend& backend;
    Timers timers;
    PendingReasons reasons;
    // Whether the calendar holds the turn of a job without GPUs.
    bool has_turns = false;
    // The runs that this pass saw begin, and whose release had carried a warning.
    std::set<RunId> warned_as_they_began;

private:
    std::map<JobId, RunId> runs_;
    Decisions decisions_;
};

} // namespace gpuresv
