// What jobs' --dependency options mean for gpuresv.
#pragma once

#include "common/decide/pass.h"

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
    explicit DependencyWatch(Pass& pass);

    // Whether a job that it depends on has moved on since this was last asked.
    bool may_have_changed(const Job& job);

private:
    void take_stock();

    Pass& pass_;
    std::map<std::uint32_t, std::size_t> earlier_;
    std::map<std::uint32_t, std::size_t> by_number_;
    std::map<std::pair<Uid, std::string_view>, std::size_t> by_name_;
};

} // namespace gpuresv
