// Writes the files that the job_submit plugin reads.
#pragma once

#include "common/gate/snapshot.h"
#include "common/ledger/books.h"

namespace gpuresv {

class Publisher {
public:
    explicit Publisher(StateFolder folder) : folder_(std::move(folder)) {}

    // Writes what has changed, or is no longer as it was written.
    void publish(const Config& config, const Cluster& cluster, const Books& books);
    // Before they are committed: the bookings among the changes.
    void publish_changes(const Books& books);
    // Makes the next `publish` write everything.
    void start_over() { cluster_.reset(); }

private:
    void write_bookings(const Books& books, const std::set<Uid>& users, const std::set<std::string>& workspaces) const;
    std::pair<std::int64_t, std::int64_t> snapshot_stamp() const;

    StateFolder folder_;
    std::optional<Cluster> cluster_;
    std::pair<std::int64_t, std::int64_t> stamp_;
};

} // namespace gpuresv
