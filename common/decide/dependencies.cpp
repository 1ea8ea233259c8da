#include "common/decide/dependencies.h"

namespace gpuresv {
namespace {

bool any_will_do(const std::string& dependency) { return dependency.find('?') != std::string::npos; }

std::vector<std::uint32_t> jobs_named_in(const std::string& dependency) {
    std::vector<std::uint32_t> numbers;
    for (const auto& part : split(dependency, ':'))
        if (const auto number = parse_number<std::uint32_t>(part.substr(0, part.find_first_not_of("0123456789"))))
            numbers.push_back(*number);
    return numbers;
}

} // namespace

bool dependency_failed(const std::string& dependency) {
    return dependency.find("(failed)") != std::string::npos &&
           (!any_will_do(dependency) || dependency.find("(unfulfilled)") == std::string::npos);
}

// One sweep in order of number is enough, because a job depends on earlier ones unless someone has updated it.
EarliestStarts::EarliestStarts(const std::vector<Job>& jobs) {
    for (const auto& job : jobs) {
        if (job.phase == Job::Phase::finished)
            continue;
        const Time start = job.phase == Job::Phase::running ? Time{} : of(job);
        auto& soonest = starts_.try_emplace(job.id.number, start).first->second;
        soonest = std::min(soonest, start);
    }
}

Time EarliestStarts::of(const Job& job) const {
    if ((job.state ? job.state->hold != Hold::none : job.held) || dependency_failed(job.dependency))
        return never;
    std::optional<Time> met;
    for (const auto number : jobs_named_in(job.dependency)) {
        const auto other = starts_.find(number);
        const Time start = other == starts_.end() ? Time{} : other->second;
        met = any_will_do(job.dependency) ? std::min(met.value_or(start), start) : std::max(met.value_or(start), start);
    }
    return std::max(job.not_before, met.value_or(Time{}));
}

void DependencyWatch::take_stock() {
    for (const auto& job : jobs_) {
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
    for (const auto number : jobs_named_in(job.dependency))
        stock += by_number_[number];
    memory_[job.record] = stock;
    const auto before = earlier_.find(job.record);
    return before == earlier_.end() || before->second != stock;
}

} // namespace gpuresv
