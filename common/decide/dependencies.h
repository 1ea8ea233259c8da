// What jobs' --dependency options mean for gpuresv.
#pragma once

#include "common/model/world.h"

namespace gpuresv {

// Whether what is left of a dependency can no longer be met.
bool dependency_failed(const std::string& dependency);

// How soon each waiting job could start, by its holds, its --begin and those of the jobs that it depends on.
class EarliestStarts {
public:
    explicit EarliestStarts(const std::vector<Job>& jobs);

    // `never` if someone must act first.
    Time of(const Job& job) const;

private:
    // By job number. For an array, that of its soonest task.
    std::map<std::uint32_t, Time> starts_;
};

// Slurm looks at a held job's dependencies only once a minute. This tells when it is worth asking sooner.
class DependencyWatch {
public:
    // By record, the state of what each job depended on when the plugin last looked.
    using Memory = std::map<std::uint32_t, std::size_t>;

    DependencyWatch(const std::vector<Job>& jobs, Memory& memory)
        : jobs_(jobs), memory_(memory), earlier_(std::exchange(memory, {})) {}

    // Whether a job that it depends on has moved on since this was last asked.
    bool may_have_changed(const Job& job);

private:
    void take_stock();

    const std::vector<Job>& jobs_;
    Memory& memory_;
    Memory earlier_;
    std::map<std::uint32_t, std::size_t> by_number_;
    std::map<std::pair<Uid, std::string_view>, std::size_t> by_name_;
};

} // namespace gpuresv
