// What the daemon counts for Prometheus, since it started.
#pragma once

#include "common/model/ledger_cache.h"
#include "common/model/world.h"

#include <mutex>

namespace gpuresv {

// Returns a metric in Prometheus's text format. Each key of `samples` holds the labels between the braces.
std::string metric_text(const std::string& name, const char* type, const char* help,
                        const std::map<std::string, std::int64_t>& samples);
// `name="value"`.
std::string label(const char* name, std::string_view value);

class Histogram {
public:
    explicit Histogram(const std::vector<double>& bounds);

    void observe(double value);
    std::string text(const std::string& name, const char* help) const;

private:
    // How many values were at most each bound.
    std::map<double, std::int64_t> buckets_;
    std::int64_t count_ = 0;
    double sum_ = 0;
};

// Safe to use from any thread.
class Metrics {
public:
    void start_from(const LedgerCache& ledger);
    // Counts the starts and stops among the changes that have just been stored.
    void count_changes(const LedgerCache& ledger, const Observation& seen);
    void count_pass(std::chrono::duration<double> took, std::int64_t reasons_written);

    std::string text();

private:
    void count_start(const LedgerCache& ledger, const Observation& seen, const Run& run);

    std::mutex mutex_;
    Histogram passes_{{0.001, 0.005, 0.025, 0.1, 0.25, 1, 5}};
    Histogram lateness_{{0, 1, 2, 5, 15, 60, 120, 600}};
    std::map<std::string, std::int64_t> preemptions_;
    std::int64_t reasons_written_ = 0;
    std::set<ReservationId> bookings_begun_;
};

} // namespace gpuresv
