// Observe mode: gpuresv simulates what it would have done with each real job. Its orders change only the simulated
// jobs.
//
// A simulated job starts when it is released, and runs for as long as the real job does. That is known only once the
// real job has ended, so a simulated job that started sooner keeps its GPUs until then, or to its time limit.
#pragma once

#include "common/decide/decide.h"
#include "common/gate/submission.h"
#include "common/observe/findings.h"

namespace gpuresv {

// A start that differs by no more than this counts as the same. Slurm's own comes up to three seconds late.
inline constexpr Duration same_start = 5s;

class DryRun {
public:
    // Asked once for each job.
    using SubmissionSource = std::function<Submission(const Job&)>;

    // Jobs that run at the first call are taken over.
    std::shared_ptr<const Observation> follow(const Observation& real, const Config& config,
                                              const SubmissionSource& submission_of, Time now);

    // Returns whether a job was started.
    bool carry_out(const Decisions& decisions, const LedgerCache& ledger, const Memory& memory, Time now);

    // Those that have changed since the last call.
    std::vector<Finding> take_findings(Time now);

private:
    struct SimulatedJob {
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
        std::string code;
        std::string message;
        std::optional<Duration> stopped_after;
        // Slurm's word for why the real job last waited while this one ran.
        std::string real_wait;
        // Of a job without GPUs: it really started on managed nodes, and a fence would have kept it off them.
        bool shared_a_node = false;
        bool fenced_out = false;
        std::optional<Finding> reported;

        void explain(const Reason& reason);
        bool is_late() const;
        void advance(Time now);
        Finding finding(Time now) const;
    };

    SimulatedJob meet(const Job& real, const Observation& seen, const Snapshot& snapshot, Submission submission,
                      Time now) const;
    void mirror(SimulatedJob& simulated, const Job& real) const;
    void judge_cpu_job(SimulatedJob& simulated, const Observation& real) const;
    SimulatedJob* released(const JobId& id);

    std::map<JobId, SimulatedJob> jobs_;
    // Those that the last pass would have made.
    std::vector<Fence> fences_;
    bool begun_ = false;
};

} // namespace gpuresv
