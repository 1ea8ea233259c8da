// The files through which the daemon tells the job_submit plugin what it knows, in StateSaveLocation/gpuresv.
#pragma once

#include "common/model/cluster.h"
#include "common/model/reservation.h"

namespace gpuresv {

struct Snapshot {
    Config config;
    Cluster cluster;
    // A few nodes of each kind. What they can hold, the cluster can. Not stored.
    std::optional<Cluster> sample;

    static void fields(auto& self, auto&& field) {
        field("config", self.config);
        field("cluster", self.cluster);
    }
};

// The daemon touches its lock file at least this often while it works.
inline constexpr Duration heartbeat_timeout = 30s;

class StateFolder {
public:
    // A reservation app numbers reservations in its own way, so what is known of them is kept apart.
    explicit StateFolder(const std::string& state_save_location, bool with_app = false)
        : path_(state_save_location + "/gpuresv"), with_app_(with_app) {}

    const std::string& path() const { return path_; }
    std::string ledger() const { return path_ + (with_app_ ? "/app-ledger.db" : "/ledger.db"); }
    // While gpuresv only observes: the copy of the ledger that it uses instead, and what would have become of each job.
    std::string trial_ledger() const { return path_ + "/trial.db"; }
    std::string findings() const { return path_ + "/findings.db"; }
    // It exists from `gpuresv admin disable` until `enable`.
    std::string disabled_mark() const { return path_ + "/disabled"; }
    bool is_disabled() const;
    std::string lock() const { return path_ + "/lock"; }
    std::string wake_socket() const { return path_ + "/wake"; }
    std::string assessments_socket() const { return path_ + "/assessments"; }
    std::string snapshot() const { return path_ + "/snapshot.json"; }
    // One small file for each owner, so that a submission reads only what concerns it, however many bookings there are.
    std::string bookings() const { return path_ + "/bookings"; }
    std::string bookings_of(Uid user) const { return bookings() + "/user-" + std::to_string(format_as(user)); }
    std::string bookings_of(const std::string& workspace) const { return bookings() + "/team-" + workspace; }

private:
    std::string path_;
    bool with_app_;
};

std::string snapshot_text(const Snapshot& snapshot);
std::string bookings_text(const std::vector<const Reservation*>& bookings);

// Both throw if the text cannot be read.
Snapshot parse_snapshot(std::string_view text);
std::vector<Reservation> parse_bookings(std::string_view text);

} // namespace gpuresv
