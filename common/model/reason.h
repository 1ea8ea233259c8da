// The catalogue of reasons and events, the form in which users see them, and Slurm's own reasons in plain words.
#pragma once

#include "common/base/time.h"

#include <optional>
#include <string>
#include <string_view>

namespace gpuresv {

// The enumerators are the public names.
enum class Code {
    WaitingForDecision,
    WaitingForReservation,
    ReservationFull,
    ReservationTooSmall,
    OnDemandLeaseDenied,
    OnDemandLeaseRejected,
    OnDemandAdmissionPaused,
    UnknownGpuClass,
    NoReservation,
    NoGpuRequest,
    OptionIgnored,
    NoMatchingNode,
    WaitingForNode,
    RequestInfeasible,
    WaitingInQueue,
    WaitingForReclaim,
    WaitingForMaintenance,
    BlockedBySlurm,
    ServiceUnavailable,
    RuntimeGuaranteed,
    BestEffortAdmitted,
    ReservationRelinked,
    OverstayRelinked,
    TerminationWarning,
    WarningWithdrawn,
    Preempted,
    ReservationCancelled,
    ReservationReassigned,
    ReservationDegraded,
    ReservationRestored,
    ReservationEnded,
    NoShow,
};

std::string_view name_of(Code code);
// Throws std::out_of_range for a name that is not in the catalogue.
Code code_named(std::string_view name);
// "Normal" or "Warning".
std::string_view type_of(Code code);
// Whether notify_command hears of it.
bool is_notified(Code code);

struct Reason {
    Code code;
    // For squeue, which everyone reads: no balances, and nobody's name.
    std::string summary;
    // For the owner: what happened, whether waiting helps and what to do.
    std::string detail;
    bool waiting_helps = true;
    std::optional<Time> estimated_start;
    // Slurm's word, if one of its limits holds the job.
    std::string slurm_limit;

    // "Code: summary", fit for the Reason column. For one of Slurm's limits it is Slurm's own word alone, because tools
    // give up on a job by that word.
    std::string column() const;
    // "Code: detail".
    std::string line() const;

    bool operator==(const Reason&) const = default;
};

// For the Reason column of a job that waits until `cause` is mended.
Reason service_unavailable(const std::string& cause);

// Slurm holds such a job as its owner would have.
inline bool is_held_after_failed_launch(std::string_view word) { return word.ends_with(" requeued held"); }

struct SlurmReason {
    // A clause that follows "the job waits because".
    std::string cause;
    std::string advice;
    bool waiting_helps = true;
    // A limit or setting holds the job, so that free GPUs would not start it.
    bool is_limit = true;
};

// The first word of Slurm's Reason column: "ReqNodeNotAvail" of "ReqNodeNotAvail, Reserved for maintenance".
std::string slurm_reason_word(std::string_view column);

SlurmReason explain_slurm_reason(std::string_view word);

} // namespace gpuresv
