// Turning gpuresv off and on. Both work through a file that the plugin and the daemon look for, and need no daemon.
#include "cli/actions.h"
#include "cli/output.h"
#include "common/base/codec.h"
#include "common/base/files.h"
#include "common/gate/snapshot.h"
#include "common/slurm/library.h"
#include "common/slurm/withdrawal.h"

#include <fmt/core.h>
#include <thread>
#include <unistd.h>

namespace gpuresv {
namespace {

// Slurm takes up to KillWait to clear away an attempt that is being requeued.
constexpr Duration slack_after_kill_wait = 10s;

StateFolder state_folder(const char* action) {
    slurm::initialise();
    const auto& settings = slurm::configuration();
    if (geteuid() != 0 && geteuid() != settings.slurm_user_id)
        throw forbidden(fmt::format("Only root and {} may {} gpuresv.", settings.slurm_user_name, action));
    if (!slurm::is_controller())
        throw denied("wrong_host", fmt::format("Run this on the controller, {}.", settings.control_machine[0]));
    // The folder is SlurmUser's, and on a shared file system root may not be let in.
    if (seteuid(settings.slurm_user_id) < 0)
        throw_errno("become " + text_of(settings.slurm_user_name));
    return StateFolder(settings.state_save_location);
}

slurm::Withdrawal withdraw_all() {
    const Time give_up = current_time() + Duration{slurm::configuration().kill_wait} + slack_after_kill_wait;
    slurm::Withdrawal all;
    // Until a sweep finds nothing: a daemon may be halfway through a pass, and an array may just have been split.
    for (;; std::this_thread::sleep_for(all.left.empty() ? 0ms : 500ms)) {
        // One sweep of a long queue may outlast the patience, and only the next shows that it did all.
        const bool last_try = current_time() >= give_up;
        const auto sweep = slurm::withdraw();
        all.jobs += sweep.jobs;
        all.reservations += sweep.reservations;
        all.narrowed.insert(all.narrowed.end(), sweep.narrowed.begin(), sweep.narrowed.end());
        all.left = sweep.left;
        if (sweep.jobs + sweep.reservations == 0 && sweep.left.empty())
            return all;
        if (last_try)
            throw denied_for_now("unfinished",
                                 "gpuresv is disabled, but this is not undone yet. Run the command again.\n" +
                                     join(sweep.left, "\n"));
    }
}

} // namespace

void disable(Invocation& invocation) {
    const auto folder = state_folder("disable");
    make_folder(folder.path(), 0700);
    replace_file(folder.disabled_mark(), "'gpuresv admin enable' removes this file.\n", {}, Durability::synced);
    slurm::Withdrawal done;
    try {
        done = withdraw_all();
    } catch (const slurm::Error& error) {
        throw unavailable(fmt::format("gpuresv is disabled for new jobs, but {}. Run the command again when slurmctld "
                                      "answers, to free the jobs that it holds.",
                                      error.what()));
    }
    if (printed_as_json(invocation, Json::object({{"disabled", true},
                                                  {"jobs", done.jobs},
                                                  {"reservations", done.reservations},
                                                  {"narrowed", encode(done.narrowed)}})))
        return;
    fmt::print("gpuresv is disabled until 'gpuresv admin enable'. It gave {} back to Slurm and deleted {}.\n",
               counted(done.jobs, "job"), counted(done.reservations, "reservation"));
    if (!done.narrowed.empty())
        fmt::print("No working plugin is loaded, so these jobs keep some of the nodes, CPUs or memory that gpuresv "
                   "chose for them: {}.\n",
                   join(done.narrowed));
}

void enable(Invocation& invocation) {
    const auto mark = state_folder("enable").disabled_mark();
    if (unlink(mark.c_str()) < 0 && errno != ENOENT)
        throw_errno("remove " + mark);
    if (!printed_as_json(invocation, Json::object({{"disabled", false}})))
        fmt::print(
            "gpuresv is enabled, in the mode that gpuresv.toml sets. gpuresvd must run: see 'gpuresv status'.\n");
}

} // namespace gpuresv
