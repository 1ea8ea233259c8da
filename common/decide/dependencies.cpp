#include "common/decide/dependencies.h"

namespace gpuresv {

bool dependency_failed(const std::string& dependency) {
    const bool any_will_do = dependency.find('?') != std::string::npos;
    return dependency.find("(failed)") != std::string::npos &&
           (!any_will_do || dependency.find("(unfulfilled)") == std::string::npos);
}

DependencyWatch::DependencyWatch(Pass& pass) : pass_(pass), earlier_(std::exchange(pass.memory.dependencies, {})) {}

void DependencyWatch::take_stock() {
    for (const auto& job : pass_.seen.jobs) {
        if (job.phase == Job::Phase::pending)
            continue;
        const std::size_t progress =
            std::size_t{job.record} * 8 + static_cast<std::size_t>(job.phase) * 2 + (job.completing ? 0 : 1);
        by_number_[job.id.number] += progress;
        by_number_[job.record] += progress;
        by_name_[{job.user, job.name}] += progress;
    }
    by_number_[0] = 0;
}

bool DependencyWatch::may_have_changed(const Job& job) {
    if (job.dependency.empty())
        return false;
    if (by_number_.empty())
        take_stock();
    std::size_t stock = job.dependency.find("singleton") == std::string::npos ? 0 : by_name_[{job.user, job.name}];
    for (const auto& part : split(job.dependency, ':'))
        if (const auto number = parse_number<std::uint32_t>(part.substr(0, part.find_first_not_of("0123456789"))))
            stock += by_number_[*number];
    pass_.memory.dependencies[job.record] = stock;
    const auto before = earlier_.find(job.record);
    return before == earlier_.end() || before->second != stock;
}

} // namespace gpuresv
