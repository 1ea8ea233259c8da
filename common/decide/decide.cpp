#include "common/decide/decide.h"

#include "common/app/errands.h"
#include "common/app/leasing.h"
#include "common/app/mirror.h"
#include "common/app/stopping.h"
#include "common/decide/stages.h"

namespace gpuresv {

const Reason* Memory::verdict(const JobId& job) const {
    const auto found =
        std::partition_point(verdicts.begin(), verdicts.end(), [&](const auto& entry) { return entry.first < job; });
    return found != verdicts.end() && found->first == job ? found->second.get() : nullptr;
}

Decisions decide(const World& world, Books& books, Memory& memory, Time last_seen) {
    Pass pass(world, books, memory);
    track_starts(pass, last_seen);
    track_runs(pass, last_seen);
    if (pass.config.app) {
        app::take_answers(pass);
        app::follow_listings(pass);
        app::forget_old_questions(pass);
    }
    pass.floor = Floor(pass);

    keep_standing_bookings(pass);
    relink_runs(pass);
    repair_bookings(pass);
    steer_bookings(pass);

    stop_unconditionally(pass);
    expect_deferred_jobs(pass);
    auto waiting = gather_waiting(pass);
    redeem_pledges(pass, waiting);
    admit_booked_jobs(pass, waiting);
    admit_leases(pass, waiting);
    admit_best_effort(pass, waiting);
    if (pass.config.app)
        app::confirm_leases(pass);

    keep_headroom(pass);
    prepare_foreseen_stops(pass);
    warn_jobs_at_risk(pass);
    release_no_shows(pass);
    if (pass.config.app)
        app::report_endings(pass);

    pass.verdicts.remember();
    pass.decisions.fences = wanted_fences(pass);
    write_orders(pass);
    return std::move(pass.decisions);
}

} // namespace gpuresv
