// The choice of victims, and whose job they make room for.
#include "common/decide/victims.h"

#include "tests/unit/harness.h"
#include "tests/unit/site.h"

#include <bit>

namespace gpuresv::test {
namespace {

TEST(best_effort_goes_first_then_leases_then_bookings_and_the_least_work) {
    const auto harm = [](int gpus, Duration ran, bool best_effort, bool booked) {
        return harm_of(
            {.since = monday - ran, .gpus = {{"medium", gpus}}, .best_effort = best_effort, .last_was_booking = booked},
            monday);
    };
    EXPECT(harm(4, 900h, true, false) < harm(1, 0s, false, false));
    EXPECT(harm(4, 900h, false, false) < harm(1, 0s, false, true));
    EXPECT(harm(1, 3h, false, true) < harm(2, 2h, false, true));
    EXPECT(Harm{} < harm(1, 0s, true, false));
}

TEST(a_free_gpu_goes_to_the_booking_that_opens_first_while_another_is_cleared_for_the_next) {
    for (const bool first_is_older : {true, false}) {
        trying(first_is_older ? "the first job is older" : "the second job is older");
        Site site;
        const auto request = [&](const Person& owner, Time start, Duration length) {
            auto booking = medium(1, start, length);
            booking.gpu_class = "large";
            return JobRequest{.booking = std::to_string(format_as(site.book(owner, booking))),
                              .gres = {.per_node = "gres/gpu:large:1"}};
        };
        site.start(site.submit(carol, request(carol, monday, 10min)));
        const Time opens = monday + 2h;
        std::vector jobs{std::pair{alice, request(alice, opens, 1h)}, std::pair{bob, request(bob, opens + 40s, 1h)}};
        if (!first_is_older)
            std::swap(jobs[0], jobs[1]);
        for (const auto& [owner, job] : jobs)
            site.submit(owner, job);
        for (const Time time : {opens - 20min, opens - 60s, opens - 20s, opens - 19s, opens})
            site.deliver_grants(site.pass_at(time));
        const auto& runs = site.books.runs();
        EXPECT_EQ(runs.size(), 2U);
        EXPECT_EQ(runs.begin()->second.deadline, std::optional(opens + 40s));
        EXPECT_EQ(runs.rbegin()->second.payer.user_name, "alice");
    }
}

PROPERTY(the_victims_are_the_set_of_least_harm_that_frees_enough, 200) {
    const std::vector<Run> runs(static_cast<std::size_t>(pick(0, 9)));
    std::vector<Candidate> candidates;
    for (const auto& run : runs) {
        candidates.push_back({&run, any_load()});
        candidates.back().harm.lost.at(static_cast<std::size_t>(pick(0, 2))) = pick(1, 20);
    }
    const auto lack = any_load() + any_load();
    // The harm of a subset, if it frees enough.
    const auto harm_of_subset = [&](unsigned subset) -> std::optional<Harm> {
        Load freed;
        Harm harm;
        for (; subset != 0; subset &= subset - 1) {
            const auto& candidate = candidates[static_cast<std::size_t>(std::countr_zero(subset))];
            freed += candidate.frees;
            harm = harm + candidate.harm;
        }
        return freed.at_least(lack) == freed ? std::optional(harm) : std::nullopt;
    };
    std::optional<Harm> least;
    for (unsigned subset = 0; subset < 1U << runs.size(); ++subset)
        if (const auto harm = harm_of_subset(subset); harm && (!least || *harm < *least))
            least = harm;

    const auto victims = least_harm(candidates, lack);
    EXPECT_EQ(victims.has_value(), least.has_value());
    if (!victims)
        return;
    unsigned chosen = 0;
    for (const auto* run : victims->runs)
        chosen |= 1U << (run - runs.data());
    EXPECT_EQ(harm_of_subset(chosen), least);
    EXPECT_EQ(victims->harm, least);
}

} // namespace
} // namespace gpuresv::test
