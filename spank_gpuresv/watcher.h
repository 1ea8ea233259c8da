// Follows a job's grant while one of its steps runs: keeps the status file, passes on warnings and carries out a stop.
//
// A stop has three moments: the job's own --signal, SIGTERM, and SIGKILL one grace later.
#pragma once

#include "spank_gpuresv/grant_feed.h"
#include "spank_gpuresv/job_output.h"
#include "spank_gpuresv/sigterm.h"

#include <thread>

namespace gpuresv {

// Has slurmctld end an attempt, and keeps trying while it is silent. `requeue` counts only for a job that is not gated.
void end_as_preempted(std::uint32_t record, int attempt, bool requeue);

class Watcher {
public:
    Watcher(std::unique_ptr<JobFiles> files, slurm::GatedJob job, bool batch_step);
    Watcher(const Watcher&) = delete;
    Watcher& operator=(const Watcher&) = delete;
    ~Watcher();

    void start(const std::vector<pid_t>& tasks);

    // For when the step's last task has ended, before Slurm hears of it. If the job is being stopped, waits for the
    // rest of it and has it ended as preempted, so that a clean exit does not look like success.
    void finish();

private:
    using Clock = GrantFeed::Clock;

    struct OwnSignal {
        // The grant's `signal_at`, which tells one signal from the next.
        std::optional<Time> planned;
        Clock::time_point sent;
        // It went to this step's tasks, or to steps that this script waits for.
        bool reached_tasks = false;
    };

    void watch();
    void join();
    // Does what is due, and returns when the next thing may be.
    Clock::time_point act();
    void confirm_grant();
    Clock::time_point next_time_of(std::optional<Time> time) const;

    std::chrono::system_clock::time_point now() const;
    Clock::time_point on_steady_clock(Time time) const;
    bool guarantee_is_over() const;
    bool is_stopping() const;
    bool own_signal_is_due() const;
    bool may_have_left_on_own_signal() const;
    Clock::time_point sigterm_time() const;

    void write_files();
    void print(const std::string& line);
    void print_changes();
    void send_own_signal();
    void begin_grace();
    void send_sigterms();
    void wait_for_the_rest();
    void end_job() const;
    // The step whose end is the job's: the script, or any step where there is none.
    bool decides_outcome() const { return batch_step_ || !feed_.job().batch; }

    std::pair<std::chrono::system_clock::time_point, Clock::time_point> began_{std::chrono::system_clock::now(),
                                                                               Clock::now()};
    std::unique_ptr<JobFiles> files_;
    GrantFeed feed_;
    bool batch_step_;
    Processes processes_{{}};
    JobOutput output_;
    std::string printed_;
    std::optional<OwnSignal> own_signal_;
    // Set once a stop is known, and the second once its grace has begun.
    std::optional<Clock::time_point> sigterm_at_;
    std::optional<Clock::time_point> kill_at_;
    std::optional<SigtermPlan> sigterms_;
    bool killed_ = false;
    Descriptor quit_;
    std::thread thread_;
};

} // namespace gpuresv
