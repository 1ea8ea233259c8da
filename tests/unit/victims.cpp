// The choice of victims, against a model that tries every set.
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
