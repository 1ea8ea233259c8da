// Follows a job's grant while one of its steps runs: keeps the status file, passes on warnings and carries out a stop.
#pragma once

#include "spank_gpuresv/grant_feed.h"
#include "spank_gpuresv/processes.h"

#include <thread>

namespace gpuresv {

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

    void watch();
    void join();
    // Does what is due, and returns when the next thing may be.
    Clock::time_point act();
    std::chrono::system_clock::time_point now() const;
    Clock::time_point on_steady_clock(Time time) const;
    void write_files(bool stopping);
    bool guarantee_is_over() const;
    void print(const std::string& line) const;
    void print_changes();
    void send_own_signal();
    void terminate();
    void end_job() const;
    // The step whose end is the job's: the script, or any step where there is none.
    bool decides_outcome() const { return batch_step_ || !feed_.job().batch; }

    std::pair<std::chrono::system_clock::time_point, Clock::time_point> began_{std::chrono::system_clock::now(),
                                                                               Clock::now()};
    std::unique_ptr<JobFiles> files_;
    GrantFeed feed_;
    bool batch_step_;
    std::optional<Processes> processes_;
    std::string printed_;
    bool signalled_ = false;
    // Set once SIGTERM has been sent.
    std::optional<Clock::time_point> deadline_;
    bool killed_ = false;
    Descriptor quit_;
    std::thread thread_;
};

} // namespace gpuresv
