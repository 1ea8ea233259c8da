#include "spank_gpuresv/processes.h"

#include "common/base/files.h"
#include "common/base/text.h"

#include <csignal>
#include <dirent.h>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <system_error>
#include <unistd.h>
#include <utility>

// slurmstepd's own, and so missing in the commands that load this plugin.
extern "C" {
[[gnu::weak]] int proctrack_g_get_pids(std::uint64_t container, pid_t** ids, int* count);
[[gnu::weak]] void slurm_xfree(void** pointer);
}

namespace gpuresv {
namespace {

const Names shells{"sh", "bash", "dash", "ash", "zsh", "ksh", "ksh93", "mksh", "csh", "tcsh", "fish", "busybox"};

std::string proc_path(pid_t id, const std::string& name) { return "/proc/" + std::to_string(id) + '/' + name; }

// Empty if the process has gone.
std::string status_line(pid_t id) {
    try {
        return read_file(proc_path(id, "stat")).value_or("");
    } catch (const std::system_error&) {
        return "";
    }
}

// Likewise.
std::vector<int> numbers_in(const std::string& folder) {
    std::vector<int> numbers;
    const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
    while (const dirent* entry = listing ? readdir(listing.get()) : nullptr)
        if (const auto number = parse_number<int>(entry->d_name))
            numbers.push_back(*number);
    return numbers;
}

std::optional<Process> read_process(pid_t id) {
    // "pid (name) state parent group session ...", where the name may hold anything. proc(5) has the positions.
    const auto line = status_line(id);
    const auto name_end = line.rfind(')');
    const auto fields = name_end == std::string::npos ? Names{} : split(line.substr(name_end + 1), ' ');
    if (fields.size() < 32 || fields[0] == "Z")
        return std::nullopt;
    const auto has_signal = [](const std::string& mask, int signal) {
        return (parse_number<std::uint64_t>(mask).value_or(0) >> (signal - 1) & 1U) != 0;
    };
    return Process{.parent = parse_number<pid_t>(fields[1]).value_or(0),
                   .group = parse_number<pid_t>(fields[2]).value_or(0),
                   .session = parse_number<pid_t>(fields[3]).value_or(0),
                   .started = fields[19],
                   .is_srun = line.substr(0, name_end).ends_with("(srun"),
                   .catches_sigterm = has_signal(fields[31], SIGTERM),
                   // POSIX has a shell without job control make such a command ignore SIGQUIT.
                   .in_background = has_signal(fields[30], SIGQUIT)};
}

// Only the links are read, never what they point to, which may lie on a file system that hangs.
void read_program_and_pipes(pid_t id, Process& process) {
    namespace fs = std::filesystem;
    std::error_code gone;
    const auto program = fs::read_symlink(proc_path(id, "exe"), gone).filename().string();
    // After an upgrade of the shell, the name ends in " (deleted)".
    process.is_shell = contains(shells, program.substr(0, program.find(' ')));
    for (const int descriptor : numbers_in(proc_path(id, "fd"))) {
        const auto link = proc_path(id, "fd/" + std::to_string(descriptor));
        const auto target = fs::read_symlink(link, gone).string();
        if (!target.starts_with("pipe:"))
            continue;
        const bool writes = (fs::symlink_status(link, gone).permissions() & fs::perms::owner_write) != fs::perms::none;
        (writes ? process.writes : process.reads).insert(target);
        if (descriptor == STDIN_FILENO)
            process.input = target;
    }
}

// Under proctrack/cgroup these include the processes that have left their parent and their session. Slurm names a
// step's container after its slurmstepd.
std::set<pid_t> tracked_by_slurm() {
    pid_t* ids = nullptr;
    int count = 0;
    if (!proctrack_g_get_pids || proctrack_g_get_pids(static_cast<std::uint64_t>(getpid()), &ids, &count) != 0)
        return {};
    const std::span listed(ids, static_cast<std::size_t>(count));
    std::set<pid_t> tracked(listed.begin(), listed.end());
    slurm_xfree(reinterpret_cast<void**>(&ids));
    tracked.erase(getpid());
    return tracked;
}

} // namespace

Processes::Processes(std::vector<pid_t> tasks) : tasks_(std::move(tasks)) {}

const ProcessTable& Processes::look() {
    const auto tracked = tracked_by_slurm();
    ProcessTable all;
    for (const pid_t id : numbers_in("/proc"))
        if (auto process = read_process(id))
            all.emplace(id, std::move(*process));

    const auto earlier = std::exchange(known_, {});
    // The id of a task that has ended may since have gone to a stranger's group, which is in another session.
    const auto in_group_of_task = [&, session = getsid(0)](const Process& process) {
        return process.session == session && contains(tasks_, process.group);
    };
    const auto belongs = [&](pid_t id, const Process& process) {
        const auto before = earlier.find(id);
        return tracked.contains(id) || (before != earlier.end() && before->second.started == process.started) ||
               known_.contains(process.parent) || in_group_of_task(process) ||
               (process.parent == getpid() && contains(tasks_, id));
    };
    for (bool grew = true; std::exchange(grew, false);)
        for (const auto& [id, process] : all)
            if (belongs(id, process))
                grew = known_.emplace(id, process).second || grew;
    return known_;
}

const ProcessTable& Processes::look_closely() {
    look();
    for (auto& [id, process] : known_)
        read_program_and_pipes(id, process);
    return known_;
}

void Processes::signal_tasks(int signal) {
    look();
    for (const auto task : tasks_)
        if (known_.contains(task))
            kill(task, signal);
}

void Processes::kill_all() {
    for (const auto& entry : look())
        kill(entry.first, SIGKILL);
}

} // namespace gpuresv
