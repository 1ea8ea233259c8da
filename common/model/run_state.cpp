#include "common/model/run_state.h"

namespace gpuresv {

RunState state_of(const Grant& grant, Time now) {
    if (grant.deadline)
        return RunState::stopping;
    if (grant.signal_due)
        return RunState::signalled;
    if (grant.warning)
        return RunState::warned;
    return grant.guarantee > now ? RunState::guaranteed : RunState::overstaying;
}

const char* guarantee_word(std::optional<Time> guarantee, Time now) {
    return !guarantee ? "best_effort" : *guarantee > now ? "guaranteed" : "overstaying";
}

const char* state_word(RunState state, std::optional<Time> guarantee, Time now) {
    return state == RunState::starting   ? "starting"
           : state == RunState::stopping ? "stopping"
                                         : guarantee_word(guarantee, now);
}

Code Cause::code() const {
    return kind == Kind::cancelled    ? Code::ReservationCancelled
           : kind == Kind::reassigned ? Code::ReservationReassigned
                                      : Code::Preempted;
}

RunState LifeCycle::state(std::optional<Time> guarantee, Time now) const {
    const Grant grant{
        .guarantee = guarantee, .warning = warning_, .signal_due = signalled().has_value(), .deadline = deadline_};
    return running() ? state_of(grant, now) : RunState::starting;
}

std::optional<Reason> LifeCycle::news() const {
    if (!warning_)
        return std::nullopt;
    // The warning is stored as the line that the job's output gets, which begins with this code.
    Reason news{stopping() ? cause_.value_or(Cause{}).code() : Code::TerminationWarning};
    news.detail = warning_->message.substr(std::min(news.line().size(), warning_->message.size()));
    return news;
}

void LifeCycle::warn(Time earliest_stop, const std::string& message) {
    warning_ = {earliest_stop, Reason{Code::TerminationWarning, "", message}.line()};
}

void LifeCycle::withdraw_warning() {
    warning_.reset();
    cause_.reset();
}

void LifeCycle::begin_stop(Time now, Time deadline, const std::string& message) {
    deadline_ = deadline;
    warning_ = {now, Reason{cause_.value().code(), "", message}.line()};
}

void LifeCycle::go_back_to(const Grant& told) {
    warning_ = told.warning;
    deadline_.reset();
    if (!evicted() && !told.signal_due)
        cause_.reset();
}

} // namespace gpuresv
