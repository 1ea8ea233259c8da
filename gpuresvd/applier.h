// Carries a pass's decisions to slurmctld. What fails is left for the next pass to decide again.
#pragma once

#include "common/decide/decide.h"
#include "gpuresvd/bell.h"

namespace gpuresv {

struct Applied {
    // Something was changed whose effect the next pass should see soon.
    bool follow_up = false;
    // A request was read again, and the job can be looked at without delay.
    bool needs_reading = false;
    std::int64_t reasons_written = 0;
    std::map<JobId, std::string> refused_releases;
    // When a fence that Slurm has refused may be tried again.
    Time retry_at = never;
    // By subject; "" where all went well.
    std::map<std::string, std::string> problems{{"fences", ""}, {"jobs", ""}};
};

class Applier {
public:
    using Span = std::chrono::steady_clock::duration;

    explicit Applier(Bell& bell) : bell_(bell) {}

    // `hurried` says whether another pass is wanted, for which long runs of calls are broken off.
    Applied apply(const Decisions& decisions, const Observation& seen, Span deciding_took,
                  const std::function<bool()>& hurried);

private:
    class Slice;

    void renew_fences(const std::vector<Fence>& wanted, const Observation& seen, Slice slice, Applied& applied);
    void send(const JobOrder& order, Applied& applied);

    Bell& bell_;
    // By node: when to try again, and what Slurm said.
    std::map<std::string, std::pair<Time, std::string>> refused_fences_;
};

} // namespace gpuresv
