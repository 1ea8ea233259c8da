#include "common/gate/spank_names.h"
#include "common/slurm/library.h"
#include "spank_gpuresv/contexts.h"
#include "spank_gpuresv/watcher.h"

#include <array>
#include <functional>
#include <unistd.h>

namespace gpuresv {
namespace {

constexpr auto no_grant =
    "NoReservation: this job was given GPUs without a reservation, so it may not run. Submit it again.";
constexpr auto unknown_grant =
    "ServiceUnavailable: this node could not read the job's reservation from slurmctld, so it "
    "launched nothing. A batch job is requeued if it allows that.";

// slurmstepd runs one step, so this is the plugin's whole state.
struct Step {
    pid_t slurmstepd = getpid();
    // Why its tasks may not be launched. Null if they may.
    const char* refusal = nullptr;
    // Set for a script that was not launched because its grant could not be read.
    std::function<void()> requeue;
    std::uint32_t tasks = 0;
    std::vector<pid_t> started;
    std::uint32_t ended = 0;
    std::unique_ptr<Watcher> watcher;
};

// Never destroyed: a forked task that fails to launch would otherwise join a thread that it does not have.
Step& step() {
    static auto* const only = new Step;
    return *only;
}

template <class Value> Value item(spank_t spank, spank_item_t which) {
    Value value{};
    spank_get_item(spank, which, &value);
    return value;
}

std::optional<std::string> variable(spank_t spank, const char* name) {
    // Room for a heterogeneous job of as many components as Slurm takes.
    std::array<char, 4096> value{};
    const bool is_set = spank_getenv(spank, name, value.data(), value.size()) != ESPANK_ENV_NOEXIST;
    return is_set ? std::optional(value.data()) : std::nullopt;
}

// The record whose grant the step follows. Nothing, and so no call to slurmctld, for a job with no GPU and no release.
std::optional<std::uint32_t> followed_record(spank_t spank) {
    const auto own = item<std::uint32_t>(spank, S_JOB_ID);
    // Slurm sets these itself before any plugin runs, so no step with a GPU can hide.
    if (variable(spank, "SLURM_JOB_GPUS") || variable(spank, "SLURM_STEP_GPUS"))
        return own;
    return followed_by(own, variable(spank, spank_names::followed).value_or(""));
}

// A silent slurmctld gets long enough for a backup to take over. One that answers with an error gets a few more tries.
std::optional<slurm::GatedJob> load_patiently(std::uint32_t record) {
    for (const auto began = std::chrono::steady_clock::now();; std::this_thread::sleep_for(1s)) {
        try {
            return slurm::load_gated_job(record);
        } catch (const slurm::Error& error) {
            if (std::chrono::steady_clock::now() - began >= (slurm::is_silence(error) ? 300s : 3s))
                throw;
            slurm_error("gpuresv: %s; trying again", error.what());
        }
    }
}

void set_environment(spank_t spank, const Grant& grant, const std::string& status_file) {
    spank_setenv(spank, "GPURESV_RESERVATION", std::to_string(format_as(grant.reservation)).c_str(), 1);
    spank_setenv(spank, "GPURESV_STATUS_FILE", status_file.c_str(), 1);
    if (grant.guarantee)
        spank_setenv(spank, "GPURESV_GUARANTEED_UNTIL", utc_text(*grant.guarantee).c_str(), 1);
    else
        spank_unsetenv(spank, "GPURESV_GUARANTEED_UNTIL");
}

// Returns why the step may not be launched, or null.
const char* check_and_watch(spank_t spank, std::uint32_t record, bool batch_step) {
    const auto user = item<uid_t>(spank, S_JOB_UID);
    auto files = std::make_unique<JobFiles>(record, user);
    auto job = files->known_to_others();
    if (!job)
        job = load_patiently(record);
    // A job without a state is not gpuresv's: it is in an unmanaged partition, or ran before the installation.
    if (!job)
        return nullptr;
    // A user can set the variable that names it, and a step acts as root on the job that it follows.
    if (record != item<std::uint32_t>(spank, S_JOB_ID) && job->user != Uid{user})
        return nullptr;
    const auto* grant = job->state.grant_for(job->attempt);
    if (!grant)
        return no_grant;
    set_environment(spank, *grant, files->status_path());
    step().watcher = std::make_unique<Watcher>(std::move(files), std::move(*job), batch_step);
    return nullptr;
}

} // namespace

void prepare_step(spank_t spank) {
    const auto step_id = item<std::uint32_t>(spank, S_JOB_STEPID);
    const auto record = followed_record(spank);
    if (step_id == SLURM_EXTERN_CONT || !record)
        return;
    // The guard is only how the job got past the fences. A script might pass its name on to other jobs.
    if (variable(spank, "SLURM_JOB_RESERVATION").value_or("").starts_with(own_prefix))
        spank_unsetenv(spank, "SLURM_JOB_RESERVATION");
    auto& state = step();
    state.tasks = item<std::uint32_t>(spank, S_JOB_LOCAL_TASK_COUNT);
    // These stand if anything below throws, so that no task is ever launched unchecked.
    state.refusal = unknown_grant;
    if (step_id == SLURM_BATCH_SCRIPT)
        state.requeue = std::bind_front(end_as_preempted, item<std::uint32_t>(spank, S_JOB_ID),
                                        static_cast<int>(item<std::uint32_t>(spank, S_SLURM_RESTART_COUNT)), true);
    state.refusal = check_and_watch(spank, *record, step_id == SLURM_BATCH_SCRIPT);
    state.requeue = nullptr;
}

const char* refusal_to_launch() { return step().refusal; }

void task_started(spank_t spank) {
    auto& state = step();
    // Under contain_spank this is a passing process in slurmstepd's memory. A thread would die with it, locks held.
    if (getpid() != state.slurmstepd)
        return;
    state.started.push_back(item<pid_t>(spank, S_TASK_PID));
    if (state.watcher && state.started.size() == state.tasks)
        state.watcher->start(state.started);
}

void task_ended() {
    auto& state = step();
    if (++state.ended != state.tasks)
        return;
    if (state.watcher)
        state.watcher->finish();
    else if (state.requeue)
        state.requeue();
}

void step_ended() { step().watcher.reset(); }

} // namespace gpuresv
