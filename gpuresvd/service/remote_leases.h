// The leases and best-effort admissions that another cluster's controller takes in this ledger.
#pragma once

#include "common/calendar/schedule.h"

namespace gpuresv {

struct RemoteRequest {
    std::string workspace;
    std::string gpu_class;
    int gpus = 0;
    // A best-effort admission has no duration.
    std::optional<Duration> duration;
    std::string key;
    std::string notes;
};

// Starts it now, and charges it. Throws a Refusal and leaves the rolling back to its caller.
Reservation admit_remote(Schedule& schedule, const Person& person, const RemoteRequest& ask, const std::string& actor);

// The lease is charged for the time up to now.
Reservation end_remote_lease(const World& world, LedgerCache& ledger, const Reservation& lease,
                             Reservation::State state, const std::string& actor);

// Returns when the next one expires.
Time end_expired_remote_leases(const World& world, LedgerCache& ledger);

} // namespace gpuresv
