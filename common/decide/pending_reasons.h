// Why each job waits, as one pass finds it. What is news becomes an event, and an order that shows it in squeue.
#pragma once

#include "common/model/reason.h"
#include "common/model/world.h"

#include <memory>
#include <set>
#include <unordered_map>

namespace gpuresv {

class Pass;

class PendingReasons {
public:
    // What one pass leaves for the next.
    struct Memory {
        // Why each gated job waits, unless the reason is Slurm's own. In order of job.
        std::vector<std::pair<JobId, std::shared_ptr<const Reason>>> by_job;
        // By job number, the events that it gets only once.
        std::set<std::pair<std::uint32_t, std::string>> noted;

        // Null if there is none.
        const Reason* of(const JobId& job) const;
    };

    PendingReasons(Pass& pass, Memory& memory);

    // Says why a job waits. Only the first reason of a pass counts.
    void explain(const Job& job, const Reason& reason);
    // For a component of a heterogeneous job. Waiting helps it only if it helps the others, which are explained first.
    void explain_by_other_components(const Job& job);
    // For a wait of a moment, which is worth no event: `first` serves only a job that had no reason before.
    void keep_reason(const Job& job, const Reason& first);
    // For a job that waits for something of Slurm's own, such as "Dependency".
    void explain_as_slurm(const Job& job, const std::string& word);
    // Keeps for the next pass only the reasons that this one has given.
    void remember();
    // An event that a job gets once, beside its reason.
    void note(const Job& job, const Reason& reason);

private:
    struct Entry {
        std::shared_ptr<const Reason> reason;
        // Otherwise it is the last pass's.
        bool renewed = false;
    };

    void record(const Job& job, const Reason& reason);
    void record_once(const Job& job, const Reason& reason, std::string_view topic);
    void write_reason(const Job& job, const std::string& column, std::optional<Time> start = {});
    Entry& entry_of(const Job& job);

    Pass& pass_;
    Memory& memory_;
    // In the order of the jobs.
    std::vector<Entry> entries_;
    // By detail, each with its column. Most of a long queue shares a few.
    std::unordered_map<std::string, std::pair<std::shared_ptr<const Reason>, std::string>> reasons_;
    int reasons_written_ = 0;
};

} // namespace gpuresv
