// The states of a run, as the daemon and a node see them.
#include "common/model/run_state.h"

#include "tests/unit/harness.h"
#include "tests/unit/site.h"

namespace gpuresv::test {
namespace {

TEST(a_run_goes_through_its_states_and_can_go_back_until_its_stop) {
    LifeCycle run;
    const Time guarantee = monday + 1h;
    const auto state_at = [&](Time now) { return run.state(guarantee, now); };
    EXPECT_EQ(state_at(monday), RunState::starting);
    run.start();
    EXPECT_EQ(state_at(guarantee - 1s), RunState::guaranteed);
    EXPECT_EQ(state_at(guarantee), RunState::overstaying);
    run.warn(guarantee, "It may be stopped: soon.");
    EXPECT_EQ(state_at(monday), RunState::warned);
    EXPECT_EQ(run.news(), std::optional(Reason{Code::TerminationWarning, "", "It may be stopped: soon."}));
    run.set_cause({.signalled = monday});
    EXPECT_EQ(state_at(monday), RunState::signalled);
    run.withdraw_warning();
    EXPECT_EQ(state_at(monday), RunState::guaranteed);
    EXPECT(!run.news());

    run.set_cause({.kind = Cause::Kind::cancelled, .booking = ReservationId{1}});
    run.begin_stop(guarantee, guarantee + 1min, "It was stopped.");
    EXPECT_EQ(state_at(guarantee), RunState::stopping);
    EXPECT_EQ(run.news(), std::optional(Reason{Code::ReservationCancelled, "", "It was stopped."}));
}

TEST(users_see_a_warned_run_by_its_guarantee) {
    const auto word = [](const Grant& grant) {
        return std::string(state_word(state_of(grant, monday), grant.guarantee, monday));
    };
    const TerminationWarning warning{monday, "soon"};
    EXPECT_EQ(word({.guarantee = monday + 1s, .warning = warning, .signal_due = true}), "guaranteed");
    EXPECT_EQ(word({.guarantee = monday, .warning = warning}), "overstaying");
    EXPECT_EQ(word({.warning = warning}), "best_effort");
    EXPECT_EQ(word({.warning = warning, .deadline = monday + 1min}), "stopping");
}

} // namespace
} // namespace gpuresv::test
