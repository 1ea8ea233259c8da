#include "gpuresvd/service/notify_command.h"

#include "common/base/files.h"
#include "common/base/time.h"
#include "gpuresvd/service/log.h"

#include <csignal>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

namespace gpuresv {
namespace {

constexpr std::size_t longest_queue = 10'000;
constexpr auto time_allowed = 30s;

pid_t spawn(Names command, const Descriptor& input) {
    std::vector<char*> arguments;
    for (auto& word : command)
        arguments.push_back(word.data());
    arguments.push_back(nullptr);
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, input.get(), STDIN_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
    // The command gets its own process group, so that all of it can be ended, and the default handling of signals.
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigaddset(&signals, SIGPIPE);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    pid_t child = 0;
    const int error = posix_spawnp(&child, arguments.front(), &files, &attributes, arguments.data(), environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    errno = error;
    if (error != 0)
        throw_errno("run " + command.front());
    return child;
}

void run(const Names& command, const std::string& text) {
    // The input is a file, because writing to a pipe would block if the command reads nothing.
    const Descriptor input(memfd_create("event", MFD_CLOEXEC));
    write_all(input.get(), text, "an event");
    lseek(input.get(), 0, SEEK_SET);
    const pid_t child = spawn(command, input);
    const auto deadline = std::chrono::steady_clock::now() + time_allowed;
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        if (std::chrono::steady_clock::now() > deadline)
            kill(-child, SIGKILL);
        std::this_thread::sleep_for(5ms);
    }
    if (status != 0)
        throw std::runtime_error(WIFEXITED(status) ? fmt::format("it exited with status {}", WEXITSTATUS(status))
                                                   : "it was killed, or took over " + duration_text(time_allowed));
}

} // namespace

NotifyCommand::NotifyCommand() : thread_([this](const std::stop_token& stop) { work(stop); }) {}

void NotifyCommand::post(const Names& command, std::string input) {
    const std::lock_guard lock(mutex_);
    if (queue_.size() >= longest_queue)
        return log("notify_command is too far behind, so it misses: " + input);
    queue_.emplace_back(command, std::move(input));
    posted_.notify_one();
}

void NotifyCommand::work(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (posted_.wait(lock, stop, [&] { return !queue_.empty(); })) {
        const auto [command, input] = std::move(queue_.front());
        queue_.pop_front();
        lock.unlock();
        try {
            run(command, input);
        } catch (const std::exception& error) {
            log(fmt::format("notify_command failed: {}. The event was: {}", error.what(), trim(input)));
        }
        lock.lock();
    }
}

} // namespace gpuresv
