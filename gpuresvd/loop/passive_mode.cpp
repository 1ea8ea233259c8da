#include "gpuresvd/loop/passive_mode.h"

#include "common/slurm/description.h"
#include "common/slurm/withdrawal.h"

#include <span>
#include <unistd.h>

namespace gpuresv {
namespace {

bool has_gated_jobs_or_reservations(const Observation& seen) {
    return !seen.fences.empty() || !seen.guards.empty() ||
           std::any_of(seen.jobs.begin(), seen.jobs.end(),
                       [](const Job& job) { return job.state && job.phase != Job::Phase::finished; });
}

} // namespace

// Observe mode works on a trial ledger, which outlasts a restart. It begins as a copy of the real ledger, or empty if a
// reservation app keeps that.
void PassiveMode::begin_trial() {
    findings_.emplace(folder_.findings());
    may_have_trial_ = true;
    if (access(folder_.trial_ledger().c_str(), F_OK) == 0)
        return;
    findings_->clear();
    replace_file(folder_.trial_ledger(), service_.config()->app ? "" : service_.backup(), {}, Durability::synced);
}

void PassiveMode::end() {
    dry_run_.reset();
    findings_.reset();
    withdrawn_ = false;
    service_.report("withdrawal", "");
    if (std::exchange(may_have_trial_, false))
        for (const auto* suffix : {"-progress", "-wal", "-shm", ""})
            unlink((folder_.trial_ledger() + suffix).c_str());
}

bool PassiveMode::withdraw(const Observation& seen) {
    if (withdrawn_ && !has_gated_jobs_or_reservations(seen))
        return false;
    const auto done = slurm::withdraw();
    withdrawn_ = done.left.empty();
    service_.report("withdrawal", withdrawn_ ? "" : done.left.front());
    return done.jobs > 0;
}

Time PassiveMode::observe(const Observation& seen, const Config& config) {
    std::map<std::uint32_t, const slurm_job_info_t*> records;
    const auto submission_of = [&](const Job& job) {
        if (records.empty())
            for (const auto& info : std::span(observer_.jobs().job_array, observer_.jobs().record_count))
                records[info.job_id] = &info;
        const auto& info = *records.at(job.record);
        return Submission{.request = slurm::shown_request(info),
                          .user = job.user,
                          .scrontab = (info.bitflags & CRON_JOB) != 0,
                          .slurm_reservation = job.slurm_reservation};
    };
    const auto decisions =
        service_.pass(dry_run_->follow(seen, config, submission_of, current_time()), {}, Mode::observe);
    const Time now = current_time();
    bool started = false;
    service_.inspect([&](Transaction& transaction) {
        started = dry_run_->carry_out(decisions, transaction.ledger, transaction.memory, now);
    });
    findings_->save(dry_run_->take_findings(now), now - config.event_retention);
    return started ? now : decisions.wake_at;
}

Time PassiveMode::pass(Mode mode, const Observation& seen, const Config& config) {
    if (mode == Mode::observe && !dry_run_)
        begin_trial();
    Time due = never;
    // This also tells the plugin the mode, which must come before the withdrawal.
    if (mode == Mode::disabled || !dry_run_)
        due = service_.pass(std::make_shared<Observation>(seen), {}, Mode::disabled).wake_at;
    // The dry run must meet jobs as their owners asked for them.
    if (withdraw(seen))
        return current_time();
    if (mode == Mode::disabled) {
        dry_run_.reset();
        return due;
    }
    if (!dry_run_)
        dry_run_.emplace();
    return observe(seen, config);
}

} // namespace gpuresv
