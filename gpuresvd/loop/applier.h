// Carries a pass's decisions to slurmctld. What fails is left for the next pass to decide again.
#pragma once

#include "common/decide/decide.h"
#include "common/slurm/polling_policy.h"
#include "gpuresvd/loop/node_notifier.h"

namespace gpuresv {

struct Applied : slurm::PollingPolicy::Outcome {
    std::int64_t reasons_written = 0;
    std::map<JobId, std::string> refused_releases;
    // These are kept by subject, with "" where all went well.
    std::map<std::string, std::string> problems{{"fences", ""}, {"jobs", ""}};
};

class Applier {
public:
    using Span = std::chrono::steady_clock::duration;

    explicit Applier(NodeNotifier& node_notifier) : node_notifier_(node_notifier) {}

    // `pass_is_wanted` says whether another pass is wanted, for which long runs of calls are broken off.
    Applied apply(const Decisions& decisions, const Observation& seen, Span deciding_took,
                  const std::function<bool()>& pass_is_wanted);

private:
    class TimeSlice;

    void create_guards(const Names& wanted, const Observation& seen, Applied& applied);
    void renew_fences(const std::vector<Fence>& wanted, const Observation& seen, TimeSlice slice, Applied& applied);
    void wake(const Names& nodes, Applied& applied);
    void send(const JobOrder& order, Applied& applied);

    NodeNotifier& node_notifier_;
    // By node: when to try again, and what Slurm said.
    std::map<std::string, std::pair<Time, std::string>> refused_fences_;
    std::pair<Time, std::string> refused_guard_;
    // When Slurm was asked to power each up.
    std::map<std::string, Time> woken_;
};

} // namespace gpuresv
