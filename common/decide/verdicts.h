// Why each job waits, as one pass finds it. What is news becomes an event, and an order that shows it in squeue.
#pragma once

#include "common/cluster/observation.h"
#include "common/reasons/reason.h"

#include <memory>
#include <unordered_map>

namespace gpuresv {

class Pass;

class Verdicts {
public:
    explicit Verdicts(Pass& pass);

    // Says why a job waits. Only the first reason of a pass counts.
    void explain(const Job& job, const Reason& reason);
    // For a wait of a moment, which is worth no event: `first` serves only a job that had no reason before.
    void keep_reason(const Job& job, const Reason& first);
    // For a job that waits for something of Slurm's own, such as "Dependency".
    void explain_as_slurm(const Job& job, const std::string& word);
    // Only those that this pass has given.
    void remember();
    // An event that a job gets once, beside its reason.
    void note(const Job& job, const Reason& reason);

private:
    struct Verdict {
        std::shared_ptr<const Reason> reason;
        // Otherwise it is the last pass's.
        bool renewed = false;
    };

    void record(const Job& job, const Reason& reason);
    void record_once(const Job& job, const Reason& reason, std::string_view topic);
    void write_reason(const Job& job, const std::string& column);
    Verdict& verdict_of(const Job& job);

    Pass& pass_;
    // In the order of the jobs.
    std::vector<Verdict> verdicts_;
    // By detail, each with its column. Most of a long queue shares a few.
    std::unordered_map<std::string, std::pair<std::shared_ptr<const Reason>, std::string>> reasons_;
    int reasons_written_ = 0;
};

} // namespace gpuresv
