// What each order does to a job's state, and when it comes too late.
#include "common/gate/order_effect.h"
#include "tests/unit/harness.h"

namespace gpuresv::test {
namespace {

using Kind = Order::Kind;

constexpr RecordStatus held{.pending = true, .held = true};
constexpr RecordStatus running{.running = true};
constexpr RecordStatus requeued{.attempt = 1, .pending = true, .held = true};

Order release() { return {.kind = Kind::release, .grant = Grant{.run = RunId{7}}, .pinned = JobRequest{}}; }

JobState state_after(const Order& order, const RecordStatus& job, const JobState& state) {
    return effect_of(order, job, state).value().state.value();
}

TEST(an_order_is_outdated_once_the_job_has_changed) {
    const std::vector<std::tuple<const char*, Order, RecordStatus, std::optional<JobState>>> rows{
        {"another attempt", release(), requeued, JobState{}},
        {"another revision", release(), held, JobState{.revision = 1}},
        {"an update that has not been read", release(), held, JobState{.stale = true}},
        {"held by its owner", release(), held, JobState{.hold = Hold::owner}},
        {"released already", release(), held, JobState{.grant = Grant{}}},
        {"not held", release(), {.pending = true}, JobState{}},
        {"not gated", release(), held, std::nullopt},
        {"a release without a grant", {.kind = Kind::release, .pinned = JobRequest{}}, held, JobState{}},
        {"gate after the start", {.kind = Kind::gate}, running, JobState{}},
        {"a reason after the release", {.kind = Kind::explain}, held, JobState{.grant = Grant{}}},
        {"an update before the start", {.kind = Kind::update}, held, JobState{}},
        {"an end before the start", {.kind = Kind::end}, held, JobState{}},
        {"the daemon ends a dismissed job", {.kind = Kind::end}, running, std::nullopt},
        {"dismissed while it leaves", {.kind = Kind::dismiss}, {.pending = true, .completing = true}, JobState{}}};
    for (const auto& [name, order, job, state] : rows) {
        trying(name);
        EXPECT(!effect_of(order, job, state));
    }
}

TEST(a_release_replaces_the_reason_with_a_grant) {
    const auto explained = state_after({.kind = Kind::explain, .reason = "NoCapacity"}, held, {});
    EXPECT_EQ(explained, JobState{.reason = "NoCapacity"});
    EXPECT_EQ(state_after(release(), held, explained), JobState{.grant = release().grant});
}

TEST(an_update_renews_the_grant) {
    const Grant next{.serial = 2};
    EXPECT_EQ(state_after({.kind = Kind::update, .grant = next}, running, {.grant = Grant{}}), JobState{.grant = next});
}

TEST(gating_voids_an_unused_grant_and_keeps_the_revision) {
    const auto effect = effect_of({}, held, JobState{.revision = 3, .stale = true, .grant = Grant{}}).value();
    EXPECT_EQ(effect.state, JobState{.revision = 3});
    EXPECT(!effect.rest);
}

TEST(gating_drops_a_booking_only_from_the_request_that_the_daemon_saw) {
    const JobState state{.request = {.booking = "thesis"}, .revision = 2};
    EXPECT_EQ(state_after({.revision = 2, .drop_booking = true}, held, state).request.booking, "");
    EXPECT_EQ(state_after({.revision = 1, .drop_booking = true}, held, state).request.booking, "thesis");
}

TEST(a_requeued_job_rests_longer_unless_gpuresv_stopped_it) {
    const Order gate{.attempt = 1};
    EXPECT_EQ(effect_of(gate, requeued, JobState{.grant = Grant{}}).value().rest, 12s);
    EXPECT_EQ(effect_of(gate, requeued, JobState{.grant = Grant{}, .ended_attempt = 0}).value().rest, 1s);

    auto leaving = requeued;
    leaving.completing = true;
    const auto early = effect_of(gate, leaving, JobState{.grant = Grant{}}).value();
    EXPECT(!early.rest && early.state.value().grant);
}

TEST(gating_remembers_a_requeuehold) {
    auto job = requeued;
    job.held_by_user = true;
    EXPECT_EQ(state_after({.attempt = 1}, job, {.grant = Grant{}}).hold, Hold::owner);
}

TEST(an_end_records_why_and_requeues_unless_the_job_asked_for_its_stop) {
    const Order end{.kind = Kind::end};
    const Grant stopping{.warning = TerminationWarning{.message = "Preempted: for a booking"}, .deadline = Time{}};
    const auto stopped = effect_of(end, running, JobState{.grant = stopping}).value();
    EXPECT_EQ(stopped.state, JobState{.grant = stopping, .ended_attempt = 0, .reason = "Preempted: for a booking"});
    EXPECT(stopped.requeue);
    EXPECT_EQ(state_after(end, running, {}).reason, "Preempted: stopped by gpuresv");
    EXPECT(!effect_of(end, running, JobState{.request = {.no_overstay = true}}).value().requeue);
    EXPECT(effect_of({.kind = Kind::end, .requeue = true}, running, std::nullopt).value().requeue);
}

TEST(a_requeued_job_keeps_its_age_only_if_it_was_being_stopped) {
    const Time first = from_unix(100);
    const RecordStatus requeued{.attempt = 1, .pending = true, .held = true, .submitted = from_unix(200)};
    const auto age_of = [&](const JobState& state) { return state_after({.attempt = 1}, requeued, state).since; };
    EXPECT_EQ(age_of({.since = first, .grant = Grant{}}), requeued.submitted);
    EXPECT_EQ(age_of({.since = first, .grant = Grant{}, .ended_attempt = 0}), first);
    EXPECT_EQ(age_of({.since = first, .grant = Grant{.signal_due = true}}), first);
    EXPECT_EQ(age_of({.since = first, .grant = Grant{.deadline = first}}), first);
    EXPECT_EQ(age_of({.since = first}), first);
}

} // namespace
} // namespace gpuresv::test
