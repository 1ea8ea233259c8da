#include "spank_gpuresv/watcher.h"

#include "common/slurm/library.h"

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
// How often a stop looks at the step's processes, and how often it asks whether Slurm has ended the job meanwhile.
constexpr auto process_poll_interval = 100ms;
constexpr auto job_poll_interval = 2s;

bool surely_ended(std::uint32_t record, int attempt) try {
    return !slurm::is_running(record, attempt);
} catch (const slurm::Error&) {
    return false;
}

// Slurm gives a job that it ends KillWait to leave, and drains the node if a step outlasts UnkillableStepTimeout too.
Duration time_left_after_end() {
    const auto& settings = slurm::configuration();
    return std::min(Duration{settings.kill_wait}, Duration{settings.unkillable_timeout} / 2);
}

} // namespace

void end_as_preempted(std::uint32_t record, int attempt, bool requeue) {
    // If slurmctld heard of the job's exit first, it would take an exit code of 0 for success.
    using Clock = std::chrono::steady_clock;
    for (const auto give_up = Clock::now() + 1h; Clock::now() < give_up; std::this_thread::sleep_for(1s)) {
        try {
            return slurm::send_order({record}, record,
                                     {.kind = Order::Kind::end, .attempt = attempt, .requeue = requeue});
        } catch (const slurm::Error& error) {
            // Any answer means that it has been ended or requeued already.
            if (!is_silence(error))
                return;
        }
    }
}

Watcher::Watcher(std::unique_ptr<JobFiles> files, slurm::GatedJob job, bool batch_step)
    : files_(std::move(files)), feed_(*files_, std::move(job)), batch_step_(batch_step),
      quit_(eventfd(0, EFD_CLOEXEC)) {
    // A step that a script starts in order to save its work does not get the signals that came before it.
    const auto& grant = feed_.grant();
    if (!batch_step_ && own_signal_is_due())
        own_signal_ = {grant.signal_at, grant.signal_at ? on_steady_clock(*grant.signal_at) : Clock::now()};
    if (!batch_step_ && is_stopping()) {
        sigterm_at_ = sigterm_time();
        if (*sigterm_at_ <= Clock::now())
            kill_at_ = *sigterm_at_ + grant.grace;
    }
    write_files();
}

Watcher::~Watcher() {
    join();
    try {
        if (decides_outcome())
            feed_.notify_daemon(NodeNotification::Kind::ended);
    } catch (const std::exception&) {
        // The daemon notices within its next poll.
    }
}

void Watcher::start(const std::vector<pid_t>& tasks) {
    processes_ = Processes(tasks);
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
            output_.log_error(error.what());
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

bool Watcher::guarantee_is_over() const {
    return feed_.job().state.stops_at_guarantee() &&
           feed_.grant().guarantee.value_or(never) <= std::chrono::floor<Duration>(now());
}

bool Watcher::is_stopping() const { return feed_.grant().deadline || guarantee_is_over(); }

bool Watcher::own_signal_is_due() const {
    const auto& grant = feed_.grant();
    if (feed_.job().state.request.signal == 0 || (own_signal_ && own_signal_->planned == grant.signal_at))
        return false;
    return grant.signal_due || is_stopping() || grant.signal_at.value_or(never) <= std::chrono::floor<Duration>(now());
}

// Saving takes time, so this holds even if the stop has been called off since.
bool Watcher::may_have_left_on_own_signal() const {
    const auto& grant = feed_.grant();
    return own_signal_ && own_signal_->reached_tasks &&
           (grant.signal_due || Clock::now() < own_signal_->sent + grant.signal_lead + grant.grace);
}

Watcher::Clock::time_point Watcher::sigterm_time() const {
    const auto& grant = feed_.grant();
    const Time planned = grant.deadline ? *grant.deadline - grant.grace : grant.guarantee.value_or(Time{});
    // No stop is planned further ahead than this, so more would only be the lag of this node's clock.
    const auto latest = Clock::now() + (feed_.job().spread ? grant.grace : grant.least_signal_lead());
    const auto time = std::min(on_steady_clock(planned), latest);
    return own_signal_ ? std::max(time, own_signal_->sent + grant.least_signal_lead()) : time;
}

// Before the node acts by its own clock, it makes sure that the grant has not changed unheard.
void Watcher::confirm_grant() {
    const auto& grant = feed_.grant();
    // The guarantee may have been extended. If the daemon says so, that is worth waiting for.
    if (!grant.deadline && ((!sigterm_at_ && guarantee_is_over()) || (own_signal_is_due() && !grant.signal_due)))
        feed_.reload(Clock::now() + (feed_.behind() ? long_patience : short_patience));
    // `gpuresv admin disable` calls a stop off, and there may be no daemon to tell the node.
    else if (kill_at_ && !killed_ && Clock::now() >= *kill_at_)
        feed_.reload(Clock::now() + short_patience);
}

Watcher::Clock::time_point Watcher::next_time_of(std::optional<Time> time) const {
    return time && *time > std::chrono::floor<Duration>(now()) ? on_steady_clock(std::min(*time, current_time() + 1h))
                                                               : Clock::time_point::max();
}

Watcher::Clock::time_point Watcher::act() {
    const auto next_update = feed_.update();
    const bool grace_is_over = kill_at_ && !killed_ && Clock::now() >= *kill_at_;
    confirm_grant();
    // A job that has had SIGTERM may still leave on it, so a stop that is called off is remembered to its end.
    if (!is_stopping() && (!kill_at_ || grace_is_over)) {
        sigterm_at_ = kill_at_ = std::nullopt;
        sigterms_.reset();
    }
    print_changes();
    write_files();
    if (own_signal_is_due())
        send_own_signal();
    if (is_stopping() && !sigterm_at_)
        sigterm_at_ = sigterm_time();
    if (sigterm_at_ && !kill_at_ && Clock::now() >= *sigterm_at_)
        begin_grace();
    if (is_stopping())
        send_sigterms();
    if (is_stopping() && grace_is_over) {
        killed_ = true;
        // Slurm hears of no exit before this thread has ended.
        processes_.kill_all();
        end_job();
    }

    auto next = std::min({next_update, next_time_of(feed_.grant().guarantee), next_time_of(feed_.grant().signal_at)});
    if (sigterm_at_ && !killed_)
        next = std::min(next, kill_at_.value_or(*sigterm_at_));
    return sigterms_ ? std::min(next, Clock::now() + process_poll_interval) : next;
}

void Watcher::write_files() {
    try {
        files_->write(feed_.job(), is_stopping());
    } catch (const std::system_error& error) {
        // A full disk must not keep a stop from happening.
        output_.log_error(error.what());
    }
}

// In the batch step, standard error is the job's. The daemon writes to the terminals of the other jobs.
void Watcher::print(const std::string& line) {
    if (batch_step_)
        output_.print(line);
}

void Watcher::print_changes() {
    const auto& warning = feed_.grant().warning;
    const auto line = warning ? warning->message : "";
    if (line != printed_)
        print(warning ? line : "WarningWithdrawn: This job is no longer at risk.");
    printed_ = line;
}

// As Slurm would send it: with B: to the script's shell, and otherwise to the tasks of the steps.
void Watcher::send_own_signal() {
    const auto& request = feed_.job().state.request;
    const bool is_for_this_step = request.signal_shell == batch_step_;
    if (is_for_this_step)
        processes_.signal_tasks(request.signal);
    own_signal_ = {feed_.grant().signal_at, Clock::now(), is_for_this_step || batch_step_};
}

void Watcher::begin_grace() {
    if (guarantee_is_over() && !feed_.grant().deadline)
        print("Preempted: This job is stopped at the end of its guarantee, as --gpuresv-no-overstay asks.");
    kill_at_ = Clock::now() + feed_.grant().grace;
    sigterms_.emplace(processes_.look());
}

void Watcher::send_sigterms() {
    if (!sigterms_)
        return;
    for (const pid_t id : sigterms_->take_due(processes_.look_closely()))
        kill(id, SIGTERM);
    if (sigterms_->is_done())
        sigterms_.reset();
}

void Watcher::end_job() const {
    if (decides_outcome())
        end_as_preempted(files_->record(), feed_.job().attempt, !feed_.job().state.request.no_overstay);
}

// Until the step's other processes and the job's other steps have ended, but no longer than the grace.
void Watcher::wait_for_the_rest() {
    // srun stays until its step has ended on every node. Without a script, other nodes cannot be seen from here.
    const auto others_run = [&] { return !feed_.job().batch && (feed_.job().spread || files_->has_other_steps()); };
    auto give_up = kill_at_.value_or(Clock::now());
    auto next_question = Clock::now() + job_poll_interval / 2;
    bool ended = false;
    while (Clock::now() < give_up && (!processes_.look().empty() || (!ended && others_run()))) {
        send_sigterms();
        std::this_thread::sleep_for(std::min<Clock::duration>(process_poll_interval, give_up - Clock::now()));
        if (ended || Clock::now() < next_question)
            continue;
        // It may have been cancelled or requeued, or have reached its time limit.
        ended = surely_ended(files_->record(), feed_.job().attempt);
        next_question = Clock::now() + job_poll_interval;
        if (ended)
            give_up = std::min(give_up, Clock::now() + time_left_after_end());
    }
}

void Watcher::finish() {
    if (!thread_.joinable())
        return;
    join();
    // A step elsewhere may have been stopped a moment before this one heard of it.
    if (feed_.grant().warning && !kill_at_)
        feed_.reload(Clock::now() + long_patience);
    act();
    if (!sigterm_at_ && !may_have_left_on_own_signal())
        return;
    // The tasks have left on the job's own signal. What they have left behind still gets SIGTERM and its grace.
    if (!kill_at_)
        begin_grace();
    wait_for_the_rest();
    processes_.kill_all();
    if (!killed_)
        end_job();
}

} // namespace gpuresv
