#include "spank_gpuresv/watcher.h"

#include "common/slurm/library.h"
#include "spank_gpuresv/contexts.h"

#include <array>
#include <csignal>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

namespace gpuresv {
namespace {

// How long an answer from slurmctld is waited for: where a stop is due, and otherwise.
constexpr auto short_patience = 2s;
constexpr auto long_patience = 60s;

} // namespace

Watcher::Watcher(std::unique_ptr<JobFiles> files, slurm::GatedJob job, bool batch_step)
    : files_(std::move(files)), feed_(*files_, std::move(job)), batch_step_(batch_step),
      quit_(eventfd(0, EFD_CLOEXEC)) {
    // A step that a script starts in order to save its work must not be signalled in turn.
    if (!batch_step_) {
        signalled_ = feed_.grant().signal_due || guarantee_is_over();
        if (const auto deadline =
                guarantee_is_over() ? *feed_.grant().guarantee + feed_.grant().grace : feed_.grant().deadline)
            deadline_ = on_steady_clock(*deadline);
    }
    write_files(deadline_.has_value());
}

Watcher::~Watcher() {
    join();
    try {
        if (decides_outcome())
            feed_.ring(Ring::Kind::ended);
    } catch (const std::exception&) {
        // The daemon notices within its next poll.
    }
}

void Watcher::start(const std::vector<pid_t>& tasks) {
    processes_.emplace(tasks);
    thread_ = std::thread(&Watcher::watch, this);
}

void Watcher::join() {
    if (!thread_.joinable())
        return;
    eventfd_write(quit_.get(), 1);
    thread_.join();
}

void Watcher::watch() {
    // slurmstepd's signals are for its own threads.
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    for (std::array<pollfd, 2> sources{}; sources[0].revents == 0;) {
        auto next = Clock::now() + 10s;
        try {
            next = act();
        } catch (const std::exception& error) {
            slurm_error("gpuresv: %s", error.what());
        }
        sources = {{{quit_.get(), POLLIN}, {feed_.descriptor(), POLLIN}}};
        const auto timeout =
            std::chrono::ceil<std::chrono::milliseconds>(std::max(next - Clock::now(), Clock::duration{}));
        poll(sources.data(), sources.size(), static_cast<int>(timeout.count()));
    }
}

// A clock that is set forward must not end a guarantee.
std::chrono::system_clock::time_point Watcher::now() const {
    return std::min(std::chrono::system_clock::now(), began_.first + (Clock::now() - began_.second));
}

Watcher::Clock::time_point Watcher::on_steady_clock(Time time) const { return Clock::now() + (time - now()); }

void Watcher::write_files(bool stopping) {
    try {
        files_->write(feed_.job(), stopping);
    } catch (const std::system_error& error) {
        // A full disk must not keep a stop from happening.
        slurm_error("gpuresv: %s", error.what());
    }
}

bool Watcher::guarantee_is_over() const {
    return feed_.job().state.request.no_overstay &&
           feed_.grant().guarantee.value_or(never) <= std::chrono::floor<Duration>(now());
}

Watcher::Clock::time_point Watcher::act() {
    auto next = feed_.update();
    // It may have been extended while the daemon could not be heard. If the daemon says so, that is worth waiting for.
    if (!deadline_ && guarantee_is_over() && !feed_.grant().deadline)
        feed_.reload(Clock::now() + (feed_.behind() ? long_patience : short_patience));
    // `gpuresv admin disable` calls a stop off, and needs no daemon that would ring.
    const bool grace_is_over = deadline_ && !killed_ && Clock::now() >= *deadline_;
    if (grace_is_over)
        feed_.reload(Clock::now() + short_patience);
    const auto& grant = feed_.grant();
    const bool stop = grant.deadline || guarantee_is_over();
    if (grace_is_over && !stop)
        deadline_.reset();
    print_changes();
    write_files(stop);
    if ((grant.signal_due || stop) && !signalled_)
        send_own_signal();
    signalled_ = grant.signal_due || stop;
    if (stop && !deadline_)
        terminate();

    if (grace_is_over && stop) {
        killed_ = true;
        // Slurm hears of no exit before this thread has ended.
        processes_->kill_all();
        end_job();
    }
    if (deadline_ && !killed_)
        next = std::min(next, *deadline_);
    if (grant.guarantee && *grant.guarantee > std::chrono::floor<Duration>(now()))
        next = std::min(next, on_steady_clock(std::min(*grant.guarantee, current_time() + 1h)));
    return next;
}

// In the batch step, standard error is the job's. The daemon writes to the terminals of the other jobs.
void Watcher::print(const std::string& line) const {
    if (batch_step_)
        dprintf(STDERR_FILENO, "gpuresv: %s\n", line.c_str());
}

void Watcher::print_changes() {
    const auto& warning = feed_.grant().warning;
    const auto line = warning ? warning->message : "";
    if (line != printed_)
        print(warning ? line : "WarningWithdrawn: This job is no longer at risk.");
    printed_ = line;
}

// As Slurm would send it: with B: to the script's shell, and otherwise to the steps.
void Watcher::send_own_signal() {
    const auto& request = feed_.job().state.request;
    if (request.signal == 0 || request.signal_shell != batch_step_)
        return;
    if (batch_step_)
        processes_->signal_tasks(request.signal);
    else
        processes_->signal_all_but_srun(request.signal);
}

void Watcher::terminate() {
    if (!feed_.grant().deadline)
        print("Preempted: This job is stopped at the end of its guarantee, as --gpuresv-no-overstay asks.");
    deadline_ = Clock::now() + feed_.grant().grace;
    processes_->signal_all_but_srun(SIGTERM);
}

void Watcher::end_job() const {
    // If slurmctld heard of the job's exit first, it would take an exit code of 0 for success.
    for (const auto give_up = Clock::now() + 1h; decides_outcome() && Clock::now() < give_up;
         std::this_thread::sleep_for(1s)) {
        try {
            return slurm::send_order(feed_.job().id, files_->record(),
                                     {.kind = Order::Kind::end,
                                      .attempt = feed_.job().attempt,
                                      .requeue = !feed_.job().state.request.no_overstay});
        } catch (const slurm::Error& error) {
            // Any answer means that it has been ended or requeued already.
            if (!is_silence(error))
                return;
        }
    }
}

void Watcher::finish() {
    join();
    if (!processes_)
        return;
    // A step elsewhere may have been stopped a moment before this one heard of it.
    if (feed_.grant().warning && !deadline_)
        feed_.reload(Clock::now() + long_patience);
    act();
    if (!signalled_ && !deadline_)
        return;
    // srun stays until its step has ended on every node. Without a script, other nodes cannot be seen from here.
    const auto others_run = [&] { return !feed_.job().batch && (feed_.job().spread || files_->has_other_steps()); };
    const auto deadline = deadline_.value_or(Clock::now() + feed_.grant().grace);
    while (Clock::now() < deadline && (processes_->any_left() || others_run()))
        std::this_thread::sleep_for(std::min<Clock::duration>(50ms, deadline - Clock::now()));
    processes_->kill_all();
    if (!killed_)
        end_job();
}

} // namespace gpuresv
