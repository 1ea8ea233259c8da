// What the ledger appends and never rewrites.
#pragma once

#include "common/ledger/reservation.h"
#include "common/reasons/reason.h"

namespace gpuresv {

// The actor of what nobody asked for.
inline const std::string by_gpuresv = "gpuresv";

// A charge, or a refund if negative.
struct Entry {
    Time time;
    ReservationId reservation{};
    Payer payer;
    // The reservation's start, which decides the budget period.
    Time period;
    Su member{};
    Su pool{};
    // "booked", "leased", "extended", "refund", "penalty", "waived", "overstay", "adopted", "degraded", "restored".
    std::string what;
    std::string actor;
};

// Time that a job spent on GPUs.
struct Use {
    enum class Kind { booking, lease, overstay, best_effort };

    Kind kind;
    Payer payer;
    Interval span;
    int gpus = 0;

    // Only of an overstay that another cluster's controller reported: its key against repeats, and the rest of it.
    std::string report;
    ReservationId reservation{};
    std::string end_reason;
};

struct Event {
    // Given when it is stored.
    std::int64_t id = 0;
    Time time;
    Uid user{};
    std::string workspace;
    std::optional<JobId> job;
    ReservationId reservation{};
    Code code;
    std::string message;
};

} // namespace gpuresv
