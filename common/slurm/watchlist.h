// Says whose jobs to read in place of a long queue, and when it is time for all of it again.
//
// Slurm cannot tell what has changed, and holds its lock on all jobs while it writes them out.
#pragma once

#include "common/cluster/observation.h"

namespace gpuresv::slurm {

class Watchlist {
public:
    using Clock = std::chrono::steady_clock;

    // The user's jobs are read until they have been read after that time.
    void add(Uid user, Clock::time_point until);
    void add_everyone(Clock::time_point until) { everyone_until_ = std::max(everyone_until_.value_or(until), until); }

    // Nothing if the whole queue is due, or would take little longer.
    std::optional<std::set<Uid>> instead_of_all(const std::vector<Job>& known, Clock::time_point now) const;

    void forget_until(Clock::time_point read_at);
    // Slurm has sent the whole queue, which took so long, or has said that nothing in it has changed.
    void note_whole_queue(Clock::time_point asked_at, std::optional<Clock::duration> took);
    Clock::duration whole_queue_took() const { return took_; }

private:
    std::map<Uid, Clock::time_point> until_;
    std::optional<Clock::time_point> everyone_until_;
    Clock::time_point sent_at_;
    Clock::time_point confirmed_at_;
    Clock::duration took_{};
    Clock::duration last_took_{};
};

} // namespace gpuresv::slurm
