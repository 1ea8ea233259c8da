#include "common/doctor/unfollowed.h"

namespace gpuresv {
namespace {

const std::vector<Note>& unfollowed_settings() {
    constexpr auto fills_gaps = "A GPU job may still start ahead of an earlier one, where it delays no planned start.";
    constexpr auto backfill = "gpuresv plans the starts of GPU jobs itself, and does not go by this.";
    constexpr auto found_late = "gpuresv does not count this. If Slurm refuses a job's nodes for it, others are tried.";
    static const std::vector<Note> notes{
        {"auth/slurm",
         "gpuresv does not support it. The command needs MUNGE on each host where it runs, and on the controller."},
        {"sched/builtin", fills_gaps},
        {"assoc_limit_stop", "A GPU job that a limit holds does not hold back the jobs behind it."},
        {"bf_busy_nodes", backfill},
        {"bf_job_part_count_reserve", backfill},
        {"bf_max_job_assoc", backfill},
        {"bf_max_job_part", backfill},
        {"bf_max_job_user", backfill},
        {"bf_max_job_user_part", backfill},
        {"bf_min_age_reserve", backfill},
        {"bf_min_prio_reserve", backfill},
        {"pack_serial_at_end", "GPU jobs of one core go to the fullest node, like all others."},
        {"time_min_as_soft_limit", "A GPU job's --time-min is its guarantee, and it may overstay up to its --time."},
        {"extra_constraints", found_late},
        {"CR_Pack_Nodes", "A GPU job's tasks are spread evenly over its nodes."},
        {"ACCRUE_ALWAYS", "A GPU job gains no age while it waits for a hold, a dependency or its --begin."},
        {"CALCULATE_RUNNING", "A running GPU job has priority 0."},
        {"min_exempt_priority", "A running GPU job has priority 0, so this exempts none."},
        {"topology/3d_torus", "GPU jobs and bookings get their nodes without regard to it."},
        {"CompleteWait", "A GPU job that is released while any job is completing may be tried again later."},
        {"MCSPlugin", found_late},
        {"NodeFeaturesPlugins", "A GPU job may get a node that must reboot for its features, though another has them."},
        {"BurstBufferType",
         "A GPU job's stage-in begins only when it is released, and its GPUs are not kept meanwhile."},
        {"AllocNodes", found_late},
        {"ExclusiveTopo", found_late},
        {"MaxCPUsPerSocket", found_late},
        {"RestrictedCoresPerGPU", found_late},
    };
    return notes;
}

} // namespace

std::vector<Note> notes_on(const Names& in_use) {
    std::vector<Note> notes;
    for (const auto& note : unfollowed_settings())
        if (std::ranges::any_of(
                in_use, [&](const std::string& word) { return lower(cut(word, '=').first) == lower(note.setting); }))
            notes.push_back(note);
    return notes;
}

} // namespace gpuresv
