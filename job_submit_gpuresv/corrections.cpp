#include "job_submit_gpuresv/corrections.h"

#include "common/model/reason.h"
#include "job_submit_gpuresv/own_thread.h"

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

namespace gpuresv::corrections {
namespace {

// Every other use of the jobs waits for a look.
constexpr int most_jobs_in_a_look = 500;
// The daemon writes any others again when it finds them cleared.
constexpr std::size_t most_expected_starts = 2000;
// The daemon may have died, and slurmdbd may be down.
constexpr Duration wait_for_hold = 30s;
constexpr Duration wait_for_accounting = 1h;

// Whether stock Slurm would not count a job with this Reason as eligible either.
bool is_ineligible(const std::string& reason) {
    return reason.starts_with("Dependency") || reason.starts_with("JobHeld") || is_held_after_failed_launch(reason);
}

Time eligible_since(const GatedRecord& job) {
    return job.view.eligible_time != 0        ? from_unix(job.view.eligible_time)
           : is_ineligible(job.state->reason) ? current_time()
                                              : from_unix(job.view.submit_time);
}

class Corrections {
public:
    struct Release {
        int attempt = 0;
        Time eligible;
        std::uint32_t priority = 0;
        Time time;
    };

    // It is never destroyed, because its thread is still waiting when slurmctld exits.
    static Corrections& instance() {
        static auto& only = *new Corrections;
        return only;
    }

    void add(std::uint32_t record, Release release) {
        change([&] {
            releases_[record] = release;
            expected_starts_.erase(record);
        });
    }

    void expect(std::uint32_t record, std::optional<Time> start) {
        change([&] {
            expected_starts_.erase(record);
            if (start && expected_starts_.size() < most_expected_starts)
                expected_starts_[record] = *start;
        });
    }

    // Under priority/basic, only the release gives a job its priority.
    void fill_in_priority(const RecordView& job) {
        const std::lock_guard lock(mutex_);
        if (const auto found = releases_.find(job.job_id); found != releases_.end() && found->second.priority == 0)
            found->second.priority = job.priority;
    }

private:
    void change(const auto& edit) {
        std::call_once(started_, start_own_thread, [] { instance().watch(); });
        const std::lock_guard lock(mutex_);
        const bool had_work = has_work();
        edit();
        if (!had_work && has_work())
            added_.notify_one();
    }

    bool has_work() const { return !releases_.empty() || !expected_starts_.empty(); }

    [[noreturn]] void watch() {
        for (;;) {
            std::unique_lock lock(mutex_);
            added_.wait(lock, [&] { return has_work(); });
            // The hook takes the mutex under slurmctld's locks, so this thread must keep to the same order.
            lock.unlock();
            std::this_thread::sleep_for(next_record_ == 0 ? 1000ms : 10ms);
            with_slurmctld_locked(LOCK_JOBS, [&] { look(); });
        }
    }

    void look() {
        const std::lock_guard lock(mutex_);
        auto next = releases_.lower_bound(next_record_);
        for (int count = 0; next != releases_.end() && count < most_jobs_in_a_look; ++count)
            next = correct(next->first, next->second) ? releases_.erase(next) : std::next(next);
        next_record_ = next == releases_.end() ? 0 : next->first;
        restore_expected_starts();
    }

    // This does not count as a change to the jobs, which would bring on the next backfill cycle.
    void restore_expected_starts() {
        for (auto next = expected_starts_.begin(); next != expected_starts_.end();) {
            auto* record = slurmctld_find_record(next->first);
            const auto job = record ? record_view(record) : RecordView{};
            if (!job.pending || !job.held || next->second <= current_time()) {
                next = expected_starts_.erase(next);
                continue;
            }
            record_set_expected_start(record, to_unix((next++)->second));
        }
    }

    // Returns whether the job needs no further look.
    static bool correct(std::uint32_t number, const Release& release) {
        auto* record = slurmctld_find_record(number);
        const auto job = record ? record_view(record) : RecordView{};
        const auto age = current_time() - release.time;
        if (!record || job.restart_cnt != release.attempt || age > wait_for_accounting)
            return true;
        record_set_eligible(record, to_unix(release.eligible));
        if (job.pending)
            return job.held;
        return (!job.running || job.held || age > wait_for_hold) &&
               record_correct_accounting(record, release.priority != 0 ? release.priority : job.priority);
    }

    std::once_flag started_;
    std::mutex mutex_;
    std::condition_variable added_;
    // Both by record.
    std::map<std::uint32_t, Release> releases_;
    std::map<std::uint32_t, Time> expected_starts_;
    // Only the thread uses this.
    std::uint32_t next_record_ = 0;
};

} // namespace

void on_reason(const GatedRecord& job, const std::string& reason, std::optional<Time> expected_start) {
    record_set_expected_start(job.record, to_unix(expected_start.value_or(Time{})));
    Corrections::instance().expect(job.view.job_id, expected_start);
    record_set_eligible(job.record, is_ineligible(reason) ? 0 : to_unix(eligible_since(job)));
}

void on_release(const GatedRecord& job) {
    const Time eligible = eligible_since(job);
    const auto priority =
        job.state->priority != 0 ? job.state->priority : record_priority(job.record, to_unix(eligible));
    Corrections::instance().add(job.view.job_id, {job.view.restart_cnt, eligible, priority, current_time()});
}

void forget(const GatedRecord& job) {
    record_set_expected_start(job.record, 0);
    Corrections::instance().expect(job.view.job_id, std::nullopt);
}

void on_running(const GatedRecord& job) { Corrections::instance().fill_in_priority(job.view); }

} // namespace gpuresv::corrections
