// The states of a run, and every transition between them. docs/architecture.md has the diagram.
//
// A run is starting from its release until Slurm shows it running. It is guaranteed until its guarantee ends, and
// overstays after that. When its GPUs may be needed it is warned, then sent its own --signal, and then stopped. Each of
// those but the stop can be taken back. A run that has ended is dropped from the ledger.
#pragma once

#include "common/model/job_state.h"
#include "common/model/reason.h"

namespace gpuresv {

// A best-effort run has no guarantee, and so overstays from its start.
enum class RunState { starting, guaranteed, overstaying, warned, signalled, stopping };

// The state as a node knows it from the job's grant.
RunState state_of(const Grant& grant, Time now);

// The word for a run in the metrics: "guaranteed", "overstaying" or, if it has no guarantee, "best_effort".
const char* guarantee_word(std::optional<Time> guarantee, Time now);
// The word in the API and the status file, which is that or else "starting" or "stopping".
const char* state_word(RunState state, std::optional<Time> guarantee, Time now);

// Why a job may be stopped, or is.
struct Cause {
    enum class Kind { booking, lease, maintenance, headroom, own_request, cancelled, reassigned };

    Kind kind = Kind::booking;
    // When the GPUs are needed.
    Time needed;
    // The lost booking, for `cancelled` and `reassigned`, and who has it now.
    ReservationId booking{};
    std::string new_owner;
    // When the job was sent its own --signal for this.
    std::optional<Time> signalled;

    // Of the event that tells of the stop.
    Code code() const;

    static void fields(auto& self, auto&& field) {
        field("kind", self.kind);
        field("needed", self.needed);
        field("booking", self.booking);
        field("new_owner", self.new_owner);
        field("signalled", self.signalled);
    }
};

class LifeCycle {
public:
    // A heterogeneous job's `guarantee` is the shortest of its components'.
    RunState state(std::optional<Time> guarantee, Time now) const;

    bool running() const { return phase_ == Phase::running; }
    bool recalled() const { return phase_ == Phase::recalled; }
    bool stopping() const { return deadline_.has_value(); }
    // Its booking was cancelled or given to someone else, so it must move to another or stop.
    bool evicted() const { return cause_ && cause_->booking != ReservationId::none; }
    const std::optional<TerminationWarning>& warning() const { return warning_; }
    // Set once it has been signalled or evicted, or its stop has begun.
    const std::optional<Cause>& cause() const { return cause_; }
    std::optional<Time> signalled() const { return cause_ ? cause_->signalled : std::nullopt; }
    // When the grace of its stop ends.
    std::optional<Time> deadline() const { return deadline_; }
    // What its owner was last told of its warning or its stop.
    std::optional<Reason> news() const;

    void start() { phase_ = Phase::running; }
    // Slurm has not started it in time, so its release is being taken back.
    void recall() { phase_ = Phase::recalled; }
    void warn(Time earliest_stop, const std::string& message);
    void withdraw_warning();
    // This evicts it or signals it, as the cause says.
    void set_cause(Cause cause) { cause_ = std::move(cause); }
    // It has a guarantee again, or the stop that it was signalled for has not come.
    void drop_cause() { cause_.reset(); }
    // The cause must have been set.
    void begin_stop(Time now, Time deadline, const std::string& message);

    // A crash can lose the order that was to tell the job. A signal or a notice then counts from when it is sent again.
    void repeat_signal(Time now) { cause_.value().signalled = now; }
    void repeat_warning(Time earliest_stop) { warning_.value().earliest_stop = earliest_stop; }
    void go_back_to(const Grant& told);

    static void fields(auto& self, auto&& field) {
        field("phase", self.phase_);
        field("warning", self.warning_);
        field("cause", self.cause_);
        field("deadline", self.deadline_);
    }

private:
    enum class Phase { starting, recalled, running };

    Phase phase_ = Phase::starting;
    std::optional<TerminationWarning> warning_;
    std::optional<Cause> cause_;
    std::optional<Time> deadline_;
};

} // namespace gpuresv
