#include "spank_gpuresv/processes.h"

#include "common/base/files.h"
#include "common/base/text.h"

#include <csignal>
#include <dirent.h>
#include <memory>
#include <system_error>
#include <unistd.h>

namespace gpuresv {
namespace {

// Empty if the process has gone.
std::string status_line(pid_t id) {
    try {
        return read_file("/proc/" + std::to_string(id) + "/stat").value_or("");
    } catch (const std::system_error&) {
        return "";
    }
}

} // namespace

Processes::Processes(std::vector<pid_t> tasks) : tasks_(std::move(tasks)) {}

void Processes::look() {
    std::map<pid_t, Process> all;
    const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir("/proc"), closedir);
    while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
        const auto id = parse_number<pid_t>(entry->d_name);
        const auto line = id ? status_line(*id) : "";
        // "pid (name) state parent group session ...", where the name may hold anything.
        const auto name_end = line.rfind(')');
        const auto fields = name_end == std::string::npos ? Names{} : split(line.substr(name_end + 1), ' ');
        if (fields.size() > 19 && fields[0] != "Z")
            all[*id] = {parse_number<pid_t>(fields[1]).value_or(0), parse_number<pid_t>(fields[2]).value_or(0),
                        parse_number<pid_t>(fields[3]).value_or(0), fields[19],
                        line.substr(0, name_end).ends_with("(srun")};
    }

    const auto earlier = std::exchange(known_, {});
    // The id of a task that has ended may since have gone to a stranger's group, which is in another session.
    const auto in_group_of_task = [&, session = getsid(0)](const Process& process) {
        return process.session == session && contains(tasks_, process.group);
    };
    const auto belongs = [&](pid_t id, const Process& process) {
        const auto before = earlier.find(id);
        return (before != earlier.end() && before->second.started == process.started) ||
               known_.contains(process.parent) || in_group_of_task(process) ||
               (process.parent == getpid() && contains(tasks_, id));
    };
    for (bool grew = true; std::exchange(grew, false);)
        for (const auto& [id, process] : all)
            if (belongs(id, process))
                grew = known_.emplace(id, process).second || grew;
}

void Processes::signal_tasks(int signal) {
    look();
    for (const auto task : tasks_)
        if (known_.contains(task))
            kill(task, signal);
}

void Processes::signal_all_but_srun(int signal) {
    look();
    // Parents first, mostly: a shell that is still alive when its command dies would run the next one.
    for (const auto& [id, process] : known_)
        if (!process.is_srun)
            kill(id, signal);
}

void Processes::kill_all() {
    look();
    for (const auto& entry : known_)
        kill(entry.first, SIGKILL);
}

bool Processes::any_left() {
    look();
    return !known_.empty();
}

} // namespace gpuresv
