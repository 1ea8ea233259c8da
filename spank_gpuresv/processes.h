// The processes of one step on this node.
#pragma once

#include <map>
#include <string>
#include <sys/types.h>
#include <vector>

namespace gpuresv {

class Processes {
public:
    explicit Processes(std::vector<pid_t> tasks);

    // Only the tasks themselves, which for a batch step is the script's shell.
    void signal_tasks(int signal);
    // All but srun, which would kill its step at once. Each step is signalled on its own nodes instead.
    void signal_all_but_srun(int signal);
    void kill_all();
    bool any_left();

private:
    struct Process {
        pid_t parent = 0;
        pid_t group = 0;
        pid_t session = 0;
        // With the id, it tells a process from a later one.
        std::string started;
        bool is_srun = false;
    };

    // Keeps those that it has seen before, so that a process is not lost when its parent dies.
    void look();

    std::vector<pid_t> tasks_;
    std::map<pid_t, Process> known_;
};

} // namespace gpuresv
