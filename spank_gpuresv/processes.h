// The processes of one step on this node.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <sys/types.h>
#include <vector>

namespace gpuresv {

struct Process {
    pid_t parent = 0;
    pid_t group = 0;
    pid_t session = 0;
    // With the id, it tells a process from a later one.
    std::string started;
    bool is_srun = false;
    bool is_shell = false;
    bool catches_sigterm = false;
    // A shell started it with '&', and so does not wait for it before it runs a trap.
    bool in_background = false;
    // Pipes go by the names that /proc gives them. `input` is empty unless standard input is a pipe.
    std::string input;
    std::set<std::string> reads;
    std::set<std::string> writes;
};
using ProcessTable = std::map<pid_t, Process>;

class Processes {
public:
    explicit Processes(std::vector<pid_t> tasks);

    // Those that live now. It keeps those that it has seen before, so that none is lost when its parent dies.
    const ProcessTable& look();
    // The same, with each one's program and pipes, which cost more to read.
    const ProcessTable& look_closely();

    // Only the tasks themselves, as Slurm does under proctrack/cgroup. A batch step's task is the script's shell.
    void signal_tasks(int signal);
    void kill_all();

private:
    std::vector<pid_t> tasks_;
    ProcessTable known_;
};

} // namespace gpuresv
