// Writes the files that the job_submit plugin reads.
#pragma once

#include "common/gate/snapshot.h"
#include "common/model/ledger_cache.h"

namespace gpuresv {

class Publisher {
public:
    explicit Publisher(StateFolder folder) : folder_(std::move(folder)) {}

    // Writes what has changed, or is no longer as it was written.
    void publish(const Config& config, const Cluster& cluster, const LedgerCache& ledger);
    // Writes the bookings that have changed. It must be called before the changes are committed.
    void publish_changes(const LedgerCache& ledger);
    // Makes the next `publish` write everything.
    void start_over() { cluster_.reset(); }

private:
    void write_bookings(const LedgerCache& ledger, const std::set<Uid>& users, const std::set<std::string>& workspaces);
    bool is_as_written();

    StateFolder folder_;
    std::optional<Cluster> cluster_;
    // By path, when each file and the folder of bookings were last changed here.
    std::map<std::string, std::pair<std::int64_t, std::int64_t>> stamps_;
    std::string last_checked_;
};

} // namespace gpuresv
