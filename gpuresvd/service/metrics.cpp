#include "gpuresvd/service/metrics.h"

#include "common/base/json.h"

#include <array>
#include <fmt/core.h>

namespace gpuresv {
namespace {

// In the order of Cause::Kind.
constexpr std::array cause_names{"booking",     "lease",     "maintenance", "headroom",
                                 "own_request", "cancelled", "reassigned"};

std::string heading(const std::string& name, const char* type, const char* help) {
    return fmt::format("# HELP gpuresv_{0} {1}\n# TYPE gpuresv_{0} {2}\n", name, help, type);
}

} // namespace

std::string metric_text(const std::string& name, const char* type, const char* help,
                        const std::map<std::string, std::int64_t>& samples) {
    auto text = heading(name, type, help);
    for (const auto& [labels, value] : samples)
        text += fmt::format("gpuresv_{}{} {}\n", name, labels.empty() ? "" : '{' + labels + '}', value);
    return text;
}

// In printable text, JSON escapes the same characters as Prometheus does.
std::string label(const char* name, std::string_view value) { return name + ('=' + Json(printable(value)).dump()); }

Histogram::Histogram(const std::vector<double>& bounds) {
    for (const double bound : bounds)
        buckets_[bound] = 0;
}

void Histogram::observe(double value) {
    for (auto bucket = buckets_.lower_bound(value); bucket != buckets_.end(); ++bucket)
        ++bucket->second;
    ++count_;
    sum_ += value;
}

std::string Histogram::text(const std::string& name, const char* help) const {
    auto text = heading(name, "histogram", help);
    for (const auto& [bound, count] : buckets_)
        text += fmt::format("gpuresv_{}_bucket{{le=\"{}\"}} {}\n", name, bound, count);
    return text + fmt::format("gpuresv_{0}_bucket{{le=\"+Inf\"}} {1}\ngpuresv_{0}_sum {2}\ngpuresv_{0}_count {1}\n",
                              name, count_, sum_);
}

void Metrics::start_from(const LedgerCache& ledger) {
    const std::lock_guard lock(mutex_);
    for (const auto* cause : cause_names)
        preemptions_[label("cause", cause)] = 0;
    for (const auto& [id, reservation] : ledger.reservations())
        if (reservation.booking().was_used)
            bookings_begun_.insert(id);
}

// Only a booking's first job counts: the others may have had to wait for it.
void Metrics::count_start(const LedgerCache& ledger, const Observation& seen, const Run& run) {
    const auto* booking = ledger.find(run.reservation());
    if (!booking || !booking->is_booking() || !bookings_begun_.insert(booking->id).second)
        return;
    if (const auto* job = seen.job(run.job))
        lateness_.observe(static_cast<double>(
            std::max(0s, run.since - std::max({booking->span.start, job->submitted, job->not_before})).count()));
}

void Metrics::count_changes(const LedgerCache& ledger, const Observation& seen) {
    const std::lock_guard lock(mutex_);
    for (const auto& [id, before] : ledger.changes().runs) {
        const auto* run = ledger.find(id);
        if (run && run->running() && before && !before->running())
            count_start(ledger, seen, *run);
        if (!run && before && before->stopping() && before->cause())
            ++preemptions_[label("cause", cause_names.at(static_cast<std::size_t>(before->cause()->kind)))];
    }
    for (const auto& [id, closed] : ledger.changes().closed)
        bookings_begun_.erase(id);
}

void Metrics::count_pass(std::chrono::duration<double> took, std::int64_t reasons_written) {
    const std::lock_guard lock(mutex_);
    passes_.observe(took.count());
    reasons_written_ += reasons_written;
}

std::string Metrics::text() {
    const std::lock_guard lock(mutex_);
    return passes_.text("pass_seconds", "How long a pass of the loop took, calls to Slurm included.") +
           lateness_.text("booking_lateness_seconds", "How long after it could have a booking's first job started.") +
           metric_text("preemptions_total", "counter", "Jobs that the daemon stopped.", preemptions_) +
           metric_text("reasons_written_total", "counter", "Reasons that the daemon wrote for squeue.",
                       {{"", reasons_written_}});
}

} // namespace gpuresv
