#include "common/model/reason.h"
#include "common/base/text.h"

#include <array>
#include <map>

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

const std::map<std::string_view, SlurmReason>& known_reasons() {
    constexpr auto in_time = "It starts by itself.";
    constexpr auto resubmit = "Waiting will not help: cancel it and submit it again, changed.";
    static const std::map<std::string_view, SlurmReason> reasons{
        {"None", {"Slurm has not looked at it yet", in_time, true, false}},
        // The job_submit plugin writes these two before the daemon has looked at the job.
        {"WaitingForDecision", {"gpuresv has not looked at it yet", in_time}},
        {"ServiceUnavailable", {"gpuresv has not been able to look at it yet", in_time}},
        {"Priority", {"jobs of higher priority come first", in_time, true, false}},
        {"Resources", {"the cores, memory or nodes that it needs are in use", in_time, true, false}},
        {"ReqNodeNotAvail",
         {"the nodes that it needs are down, drained or reserved before its time limit would end",
          "It starts when they return; a shorter --time may start sooner.", true, false}},
        {"Reservation", {"its Slurm reservation has not begun", in_time, true, false}},
        {"Cleaning", {"its previous run is still being cleaned up", in_time, true, false}},
        {"Prolog", {"its nodes are being prepared", in_time, true, false}},
        {"BeginTime", {"its start time (--begin) has not come", in_time, true, false}},
        {"Dependency", {"a job that it depends on has not finished", "It starts by itself after that.", true, false}},
        {"DependencyNeverSatisfied",
         {"a job that it depends on ended the wrong way",
          "Waiting will not help: cancel it, or clear its Dependency with scontrol update.", false}},
        {"JobArrayTaskLimit", {"its array already runs as many tasks as its % limit allows", in_time}},
        {"JobHeldUser", {"its owner holds it", "Waiting will not help: run scontrol release on it.", false}},
        {"JobHeldAdmin", {"an administrator holds it", "Waiting will not help: ask them to release it.", false}},
        {"Licenses", {"the licences that it asks for are all in use", "It starts when one is returned."}},
        {"PartitionDown", {"its partition is down", "It starts when the partition is up again."}},
        {"PartitionInactive", {"its partition is inactive", "It starts when the partition is up again."}},
        {"PartitionTimeLimit", {"its --time is above the partition's limit", resubmit, false}},
        {"PartitionNodeLimit", {"its node count is outside the partition's limits", resubmit, false}},
        {"PartitionConfig",
         {"its partition is for other groups of users, or for Slurm's reservations", resubmit, false}},
        {"AccountNotAllowed", {"its partition does not allow its account", resubmit, false}},
        {"QOSNotAllowed", {"its partition does not allow its QOS", resubmit, false}},
        {"MaxMemPerLimit", {"its memory is above the partition's limit", resubmit, false}},
        {"BadConstraints",
         {"Slurm finds that the chosen nodes cannot hold its layout of tasks",
          "Other nodes are tried; if none will do, cancel it and submit it again, changed.", false}},
        {"InvalidAccount", {"its account is not valid", resubmit, false}},
        {"InvalidQOS", {"its QOS is not valid", resubmit, false}},
    };
    return reasons;
}

// Slurm has over a hundred of these, all spelled from the same parts: AssocGrpGRES, QOSMaxJobsPerUserLimit.
SlurmReason explain_limit(std::string_view word) {
    const auto spelled = lower(word);
    const auto has = [&](const char* part) { return spelled.find(part) != std::string::npos; };
    const std::string what = has("gres")   ? "GPUs"
                             : has("cpu")  ? "CPUs"
                             : has("mem")  ? "memory"
                             : has("wall") ? "run time"
                             : has("jobs") ? "running jobs"
                             : has("node") ? "nodes"
                                           : "resources";
    const std::string owner = has("qos") ? "its QOS" : "its account";
    if (has("perjob") || has("pernode") || has("qosmin"))
        return {"it is outside the limit on " + what + " that " + owner + " sets for one job",
                "Waiting will not help: change the request, or use another account or QOS.", false};
    return {owner + " has reached a limit on " + what,
            "It starts when other jobs under that limit end, unless it is above the limit by itself."};
}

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
    if (!slurm_limit.empty())
        return slurm_limit;
    auto text = std::string(name_of(code)) + ": " + summary;
    // Some tools ask squeue to separate its fields with semicolons.
    std::replace(text.begin(), text.end(), ';', ',');
    // '|' separates the fields of Slurm's parsable output.
    std::replace_if(
        text.begin(), text.end(), [](unsigned char byte) { return byte < ' ' || byte > '~' || byte == '|'; }, '?');
    return text.size() <= column_width ? text : text.substr(0, column_width - 3) + "...";
}

std::string Reason::line() const { return std::string(name_of(code)) + ": " + printable(detail); }

Reason service_unavailable(const std::string& cause) {
    return {Code::ServiceUnavailable, cause + "; this job is safe and goes on by itself"};
}

std::string slurm_reason_word(std::string_view column) {
    // Slurm words this one as a sentence.
    if (column.starts_with("Nodes required for job"))
        return "ReqNodeNotAvail";
    return std::string(column.substr(0, column.find_first_of(",:")));
}

SlurmReason explain_slurm_reason(std::string_view word) {
    if (const auto found = known_reasons().find(word); found != known_reasons().end())
        return found->second;
    if (is_held_after_failed_launch(word))
        return {"a node could not launch it, and Slurm held it", "Waiting will not help: run scontrol release on it.",
                false};
    if (word.starts_with("Assoc") || word.starts_with("QOS") || word.starts_with("Max"))
        return explain_limit(word);
    return {"Slurm reports " + quote(word), "See JOB REASON CODES in 'man squeue'."};
}

} // namespace gpuresv
