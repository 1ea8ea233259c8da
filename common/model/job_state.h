// What a gated job carries in its AdminComment, and the orders by which the daemon changes it.
//
// Only the job_submit plugin writes the state, under slurmctld's lock. That makes each order atomic, and leaves
// other tools' text in the comment alone.
#pragma once

#include "common/base/ids.h"
#include "common/model/job_request.h"

namespace gpuresv {

// All of gpuresv's Slurm reservations are named with it.
inline constexpr std::string_view own_prefix = "gpuresv_";

struct TerminationWarning {
    Time earliest_stop;
    std::string message;

    bool operator==(const TerminationWarning&) const = default;
    static void fields(auto& self, auto&& field) {
        field("earliest_stop", self.earliest_stop);
        field("message", self.message);
    }
};

// The permission for one attempt of a job to use GPUs, and what its nodes must know.
struct Grant {
    RunId run{};
    int attempt = 0;
    // Grows with every change, so that a node can ask the daemon whether it has missed one.
    int serial = 0;
    ReservationId reservation{};
    // Nothing for a best-effort job.
    std::optional<Time> guarantee;
    Duration grace{};
    // The UDP port on the controller where nodes ask.
    int notification_port = 0;
    std::optional<TerminationWarning> warning;
    // The time has come for the job's own --signal.
    bool signal_due = false;
    // When that time came. Under --gpuresv-no-overstay it is known ahead, so that the node needs no daemon for it.
    std::optional<Time> signal_at;
    // How long before SIGTERM the job is to get that signal.
    Duration signal_lead{};
    // When the grace of a stop ends. SIGTERM comes one grace earlier.
    std::optional<Time> deadline;
    // The stop is for that, so the job must not go on with a lease.
    bool booking_cancelled = false;
    // The site's preemption ends its guarantee early, which is no cause for --gpuresv-no-overstay to stop it.
    bool preemptable = false;

    // The least time between the job's own signal and SIGTERM, however late the signal came.
    Duration least_signal_lead() const { return std::min(signal_lead, grace); }

    bool operator==(const Grant&) const = default;
    static void fields(auto& self, auto&& field) {
        field("run", self.run);
        field("attempt", self.attempt);
        field("serial", self.serial);
        field("reservation", self.reservation);
        field("guarantee", self.guarantee);
        field("grace", self.grace);
        field("bell_port", self.notification_port);
        field("warning", self.warning);
        field("signal_due", self.signal_due);
        field("signal_at", self.signal_at);
        field("signal_lead", self.signal_lead);
        field("deadline", self.deadline);
        field("booking_cancelled", self.booking_cancelled);
        field("preemptable", self.preemptable);
    }
};

// A hold that is not gpuresv's. Slurm has only one, so the others are remembered here.
enum class Hold { none, owner, administrator };

// The parts of a job's request that gpuresv may overwrite. Stored in the job's state: add to the end only.
struct Pin {
    enum Bit : unsigned {
        nodelist = 1U << 0,
        partition = 1U << 1,
        gres = 1U << 2,
        node_count = 1U << 3,
        tasks_per_node = 1U << 4,
        time_limit = 1U << 5,
        time_min = 1U << 6,
        memory = 1U << 7,
        constraint = 1U << 8
    };
};

struct JobState {
    JobRequest request;
    // When it joined the queue. Slurm starts that afresh at each requeue, but a job that gpuresv stopped keeps its age.
    Time since;
    // Grows with every change to the request. A release names the revision that it was decided on.
    int revision = 0;
    // Someone updated the job, so `request` must be read from Slurm's record again.
    bool stale = false;
    // The fields that gpuresv overwrote, as bits of `Pin`. `request` has the user's values.
    unsigned pinned = 0;
    Hold hold = Hold::none;
    // What an operator has set with `scontrol update priority=`, or 0.
    std::uint32_t priority = 0;
    std::optional<Grant> grant;
    // The last attempt that gpuresv ended.
    std::optional<int> ended_attempt;
    std::string reason;

    bool has_pin(Pin::Bit pin) const { return (pinned & pin) != 0; }
    bool stops_at_guarantee() const { return request.no_overstay && grant && !grant->preemptable; }
    const Grant* grant_for(int attempt) const { return grant && grant->attempt == attempt ? &*grant : nullptr; }

    bool operator==(const JobState&) const = default;
    static void fields(auto& self, auto&& field) {
        field("request", self.request);
        field("since", self.since);
        field("revision", self.revision);
        field("stale", self.stale);
        field("pinned", self.pinned);
        field("hold", self.hold);
        field("priority", self.priority);
        field("grant", self.grant);
        field("ended_attempt", self.ended_attempt);
        field("reason", self.reason);
    }
};

struct Order {
    enum class Kind {
        // Hold a pending job, undo any release, and read its request and dependencies again.
        gate,
        // Write the Reason column.
        explain,
        // Let it start as `pinned` says.
        release,
        // Renew the grant of a running job, and put back a time limit that its release cut. A node sends it without a
        // grant, for the limit alone.
        update,
        // End a running attempt as preempted.
        end,
        // Give the job back to Slurm as its owner asked for it. Refused while gpuresv enforces.
        dismiss,
        // Change nothing, but send the daemon Slurm's assessment of the jobs in `questions`.
        assess,
    };

    struct Addressee {
        std::uint32_t record = 0;
        int attempt = 0;
        std::optional<Grant> grant;

        bool operator==(const Addressee&) const = default;
        static void fields(auto& self, auto&& field) {
            field("record", self.record);
            field("attempt", self.attempt);
            field("grant", self.grant);
        }
    };

    struct Question {
        std::uint32_t record = 0;
        // Slurm gives a held job no age, so it is told from when to count.
        Time accrues_from;

        bool operator==(const Question&) const = default;
        static void fields(auto& self, auto&& field) {
            field("record", self.record);
            field("from", self.accrues_from);
        }
    };

    Kind kind = Kind::gate;
    int attempt = 0;
    int revision = 0;
    // For `explain`. The second is what squeue --start is to show.
    std::string reason;
    std::optional<Time> expected_start;
    // Other jobs that get an order of the same kind in the same call. For `explain` that is because a call costs
    // slurmctld far more than a reason does. For `update` it is so that no crash stops only a part of a heterogeneous
    // job.
    std::vector<Addressee> others;
    std::optional<Grant> grant;
    std::optional<JobRequest> pinned;
    // For `release`: the Slurm reservation that takes the job past fences and other waiting jobs.
    std::string guard;
    // For `release`: more follow at once, so Slurm's scheduler is not woken yet. Each of its rounds reads the whole
    // queue.
    bool more_follow = false;
    // For `gate`: drop the job's --reservation, because it was requeued as that booking ended.
    bool drop_booking = false;
    // For `gate`: a magnetic reservation, which the job joins if Slurm lets it.
    std::string reservation;
    // For `end`, from a node that has signalled the job: whether to requeue it, should it have been dismissed since.
    std::optional<bool> requeue;
    std::vector<Question> questions;

    // What one of the `others` gets.
    Order to(const Addressee& other) const {
        return {.kind = kind,
                .attempt = other.attempt,
                .reason = reason,
                .expected_start = expected_start,
                .grant = other.grant};
    }

    bool operator==(const Order&) const = default;
    static void fields(auto& self, auto&& field) {
        field("kind", self.kind);
        field("attempt", self.attempt);
        field("revision", self.revision);
        field("reason", self.reason);
        field("expected_start", self.expected_start);
        field("others", self.others);
        field("grant", self.grant);
        field("pinned", self.pinned);
        field("guard", self.guard);
        field("more_follow", self.more_follow);
        field("drop_booking", self.drop_booking);
        field("reservation", self.reservation);
        field("requeue", self.requeue);
        field("questions", self.questions);
    }
};

// Nothing if the comment has no state. One that cannot be read comes back empty and stale, so the job stays gated.
std::optional<JobState> read_state(std::string_view comment);
std::string with_state(std::string_view comment, const JobState& state);

// A job that is not gated has no state. If it was given other nodes, CPUs or memory, it carries what it asked for.
std::optional<JobRequest> read_asked(std::string_view comment);
std::string with_asked(std::string_view comment, const JobRequest& asked);

// Only other tools' text.
std::string without_state(std::string_view comment);

std::string order_text(const Order& order);
// Nothing if the comment holds no order.
std::optional<Order> read_order(std::string_view comment);

} // namespace gpuresv
