// Checks a gated job as it is submitted, and says what it can expect.
#pragma once

#include "common/gate/snapshot.h"
#include "common/request/matching.h"

#include <functional>

namespace gpuresv {

struct Submission {
    JobRequest request;
    Uid user{};
    bool scrontab = false;
    bool immediate = false;
    bool test_only = false;
    bool at_terminal = false;
    // A reservation of Slurm's that it names, unless that is one of cores.
    std::string slurm_reservation;
};

struct Answer {
    // Nothing if the job is accepted.
    std::optional<Reason> refusal;
    // For the user; may be empty.
    std::string text;
    // Only for --test-only: when the booking opens that the job would use.
    std::optional<Time> booking_opens;
};

// The user's own bookings, and those of a workspace's team. Called only if needed.
using BookingSource = std::function<std::vector<Reservation>(Uid user, const std::string& workspace)>;

// `snapshot` is null while the daemon is down. Then only what is wrong on any cluster is refused.
Answer check_submission(const Submission& job, const Snapshot* snapshot, const BookingSource& bookings, Time now);

// The title of the user's booking that the job names, if there is one.
std::optional<std::string> named_booking(const Submission& job, const Snapshot* snapshot,
                                         const BookingSource& bookings);

// For a job that asks for no GPU but has gpuresv's options, or names a reservation that is not Slurm's.
std::optional<Answer> check_gpuless(const Submission& job, const Snapshot* snapshot, const BookingSource& bookings);

} // namespace gpuresv
