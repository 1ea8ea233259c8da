// The cluster as it would be if gpuresv enforced. The real decisions are made on it, and their orders change only it.
//
// Each GPU job has a double, which starts when it is released and runs for as long as the job really does. That is
// known only once the job has ended, so a double that is ahead keeps its GPUs until then, or to its time limit.
#pragma once

#include "common/decide/decide.h"
#include "common/gate/submission.h"
#include "common/observe/findings.h"

namespace gpuresv {

// A start that differs by no more than this counts as the same. Slurm's own comes up to three seconds late.
inline constexpr Duration same_start = 5s;

class Shadow {
public:
    // Asked once for each job.
    using SubmissionSource = std::function<Submission(const Job&)>;

    // Jobs that run at the first call are taken over.
    std::shared_ptr<const Observation> follow(const Observation& real, const Config& config,
                                              const SubmissionSource& submission_of, Time now);

    // Returns whether a job was started.
    bool carry_out(const Decisions& decisions, const Books& books, const Memory& memory, Time now);

    // Those that have changed since the last call.
    std::vector<Finding> take_findings(Time now);

private:
    struct Double {
        // Without a state if the gate would not see the job, or would refuse it.
        Job job;
        Time met;
        // It stands for the tasks that have no record of their own yet.
        bool is_array = false;
        bool in_slurm = true;
        bool taken_over = false;
        std::optional<Time> real_start;
        std::optional<Time> real_end;
        // What the submission would have done, if that is all.
        std::optional<Finding::Effect> at_submission;
        // The code and message of that, of its stop, or of its last wait while it really ran.
        std::string line;
        std::optional<Duration> stopped_after;
        std::optional<Finding> reported;

        bool is_late() const;
        void advance(Time now);
        Finding finding(Time now) const;
    };

    Double meet(const Job& real, const Observation& seen, const Snapshot& snapshot, Submission submission,
                Time now) const;
    void mirror(Double& twin, const Job& real) const;
    Double* released(const JobId& id);

    std::map<JobId, Double> doubles_;
    bool begun_ = false;
};

} // namespace gpuresv
