// Gives a new GPU job a true reason at once. Until it has one, squeue shows gpuresv's hold as JobHeldUser.
//
// The submission's hook cannot write it, because Slurm makes the job's record only afterwards. So a thread takes the
// lock on the jobs when the submission lets go of it, which is about when sbatch gets its answer.
#include "job_submit_gpuresv/hooks.h"

#include "common/model/reason.h"
#include "job_submit_gpuresv/gated_record.h"
#include "job_submit_gpuresv/own_thread.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>

namespace gpuresv {
namespace {

// By then the submission has usually taken the lock. The pause doubles after each look that misses a job.
constexpr std::chrono::microseconds first_pause{200};
// Slurm makes no lasting job for `sbatch --test-only` or for a submission that it refuses, so the search must end.
constexpr int most_looks = 12;
// Every other use of the jobs waits for a look. The daemon explains any job that is left out.
constexpr std::uint32_t most_jobs_in_a_look = 1000;

class NewJobs {
public:
    // It is never destroyed, because its thread is still waiting when slurmctld exits.
    static NewJobs& instance() {
        static auto& only = *new NewJobs;
        return only;
    }

    void expect(Uid owner, bool daemon_answers) {
        std::call_once(started_, start_own_thread, [] { instance().watch(); });
        const std::lock_guard lock(mutex_);
        if (expected_++ == 0)
            first_number_ = slurmctld_next_job_number();
        owner_ = owner;
        daemon_answers_ = daemon_answers;
        looks_ = 0;
        submitted_.notify_one();
    }

private:
    [[noreturn]] void watch() {
        std::unique_lock lock(mutex_);
        for (;;) {
            submitted_.wait(lock, [&] { return expected_ > 0; });
            // A new submission cuts a long pause short.
            if (const int looks = looks_;
                submitted_.wait_for(lock, first_pause * (1 << looks), [&] { return looks_ < looks; }))
                continue;
            ++looks_;
            // The hook takes the mutex under slurmctld's locks, so this thread must keep to the same order.
            lock.unlock();
            const bool looked = with_slurmctld_locked(LOCK_JOBS, [&] { look(); });
            lock.lock();
            if (!looked || looks_ >= most_looks)
                expected_ = 0;
        }
    }

    void look() {
        const std::lock_guard lock(mutex_);
        const auto column =
            (daemon_answers_ ? Reason{Code::WaitingForDecision, "just submitted; gpuresv looks at it in a moment"}
                             : service_unavailable("gpuresv does not answer"))
                .column();
        // Slurm numbers jobs in order. When it starts again from its lowest number, those few jobs are missed.
        const auto end = slurmctld_next_job_number();
        const auto first = std::max(first_number_, end - std::min(end, most_jobs_in_a_look));
        first_number_ = end;
        for (auto number = first; number < end; ++number) {
            auto* record = slurmctld_find_record(number);
            if (!record || !can_read(record))
                continue;
            const GatedRecord job(record);
            if (!job.state)
                continue;
            expected_ = std::max(0, expected_ - 1);
            // Anything that the daemon or an update has done to the job has made its hold an administrator's.
            if (job.view.pending && job.view.held_by_user && job.state->hold == Hold::none && !job.state->grant)
                record_explain_hold(record, column.c_str());
        }
    }

    // Root's job proves nothing, because a zero may be read at the wrong place too.
    bool can_read(job_record* record) {
        job_desc_msg_t description{};
        description.user_id = format_as(owner_);
        layout_matches_ = layout_matches_ || (owner_ != Uid{0} && record_layout_matches(record, &description, 0));
        return layout_matches_;
    }

    std::once_flag started_;
    std::mutex mutex_;
    std::condition_variable submitted_;
    // Submissions whose jobs have not been found yet, and the lowest number that they can have.
    int expected_ = 0;
    std::uint32_t first_number_ = 0;
    // These are about the latest submission.
    Uid owner_{};
    bool daemon_answers_ = false;
    int looks_ = 0;
    bool layout_matches_ = false;
};

} // namespace

void expect_held_job(Uid owner, bool daemon_answers) { NewJobs::instance().expect(owner, daemon_answers); }

} // namespace gpuresv
