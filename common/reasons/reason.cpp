#include "common/reasons/reason.h"

#include "common/base/text.h"

#include <array>

namespace gpuresv {
namespace {

constexpr std::size_t column_width = 120;

struct Entry {
    std::string_view name;
    bool warning;
    bool notified = false;
};

constexpr std::array<Entry, static_cast<std::size_t>(Code::NoShow) + 1> catalogue{{
    {"WaitingForDecision", false},
    {"WaitingForReservation", false},
    {"ReservationFull", true},
    {"ReservationTooSmall", true},
    {"OnDemandLeaseDenied", true},
    {"OnDemandLeaseRejected", true},
    {"OnDemandAdmissionPaused", true},
    {"UnknownGpuClass", true},
    {"NoReservation", true},
    {"NoGpuRequest", true},
    {"OptionIgnored", true},
    {"NoMatchingNode", true},
    {"WaitingForNode", false},
    {"RequestInfeasible", true},
    {"WaitingInQueue", false},
    {"WaitingForReclaim", false},
    {"WaitingForMaintenance", false},
    {"BlockedBySlurm", true},
    {"ServiceUnavailable", true},
    {"RuntimeGuaranteed", false},
    {"BestEffortAdmitted", false},
    {"ReservationRelinked", false},
    {"OverstayRelinked", false},
    {"TerminationWarning", true, true},
    {"WarningWithdrawn", false, true},
    {"Preempted", false, true},
    {"ReservationCancelled", false, true},
    {"ReservationReassigned", false, true},
    {"ReservationDegraded", true, true},
    {"ReservationRestored", false, true},
    {"ReservationEnded", true, true},
    {"NoShow", true, true},
}};

const Entry& entry_of(Code code) { return catalogue.at(static_cast<std::size_t>(code)); }

} // namespace

std::string_view name_of(Code code) { return entry_of(code).name; }

Code code_named(std::string_view name) {
    std::size_t index = 0;
    while (catalogue.at(index).name != name)
        ++index;
    return static_cast<Code>(index);
}

std::string_view type_of(Code code) { return entry_of(code).warning ? "Warning" : "Normal"; }
bool is_notified(Code code) { return entry_of(code).notified; }

std::string Reason::column() const {
    auto text = std::string(name_of(code)) + ": " + summary;
    // '|' separates the fields of Slurm's parsable output.
    std::replace_if(
        text.begin(), text.end(), [](unsigned char byte) { return byte < ' ' || byte > '~' || byte == '|'; }, '?');
    return text.size() <= column_width ? text : text.substr(0, column_width - 3) + "...";
}

std::string Reason::line() const { return std::string(name_of(code)) + ": " + printable(detail); }

Reason service_unavailable(const std::string& cause) {
    return {Code::ServiceUnavailable, cause + "; this job is safe and goes on by itself"};
}

} // namespace gpuresv
