// What a job asks of Slurm, as far as gpuresv needs to know. Counts are 0 where the user said nothing.
#pragma once

#include "common/base/text.h"
#include "common/base/time.h"
#include "common/model/resources.h"

#include <optional>

namespace gpuresv {

// --nodelist or --exclude.
struct NodeList {
    std::string text;
    // Sorted. Not stored: the Slurm layer expands `text` again.
    Names names;

    bool has(const std::string& node) const { return std::binary_search(names.begin(), names.end(), node); }
    bool operator==(const NodeList& other) const { return text == other.text; }
};

// Slurm's lists of generic resources, as typed: "gres:gpu:medium:2,gres:nic".
struct GresLists {
    std::string per_job;
    std::string per_node;
    std::string per_socket;
    std::string per_task;

    bool operator==(const GresLists&) const = default;
};

struct JobRequest {
    std::string partition;
    std::string account;
    // The account that Slurm gives the job, and then those above it, as "child,parent". Empty without accounting.
    std::string account_path;
    // --reservation, where it does not name one of Slurm's.
    std::string booking;
    GresLists gres;
    std::string cpus_per_gres;
    std::string memory_per_gres;
    int min_nodes = 0;
    int max_nodes = 0;
    int tasks = 0;
    int tasks_per_node = 0;
    int tasks_per_gpu = 0;
    int tasks_per_socket = 0;
    int tasks_per_core = 0;
    int sockets_per_node = 0;
    int cores_per_socket = 0;
    int threads_per_core = 0;
    int cpus = 0;
    int cpus_per_task = 0;
    int cpus_per_node = 0;
    int cpus_per_core = 0;
    // The most leaf switches that it wants to span.
    int switches = 0;
    bool contiguous = false;
    bool overcommit = false;
    // 0 asks for all of the node's.
    std::optional<Megabytes> memory_per_node;
    Megabytes memory_per_cpu = 0;
    Megabytes temporary_disk = 0;
    bool exclusive = false;
    // --exclusive=user or =mcs: it gets only the GPUs that it names, but shuts others out of its nodes.
    bool shuts_others_out = false;
    std::optional<Duration> time_limit;
    // An operator set the limit, which frees it from the partition's.
    bool time_by_operator = false;
    std::optional<Duration> time_min;
    NodeList nodelist;
    NodeList exclude;
    std::string constraint;
    // --signal.
    int signal = 0;
    Duration signal_lead{};
    bool signal_shell = false;
    bool best_effort = false;
    bool no_overstay = false;

    bool operator==(const JobRequest&) const = default;
    static void fields(auto& self, auto&& field) {
        field("partition", self.partition);
        field("account", self.account);
        field("account_path", self.account_path);
        field("booking", self.booking);
        field("per_job", self.gres.per_job);
        field("per_node", self.gres.per_node);
        field("per_socket", self.gres.per_socket);
        field("per_task", self.gres.per_task);
        field("cpus_per_gres", self.cpus_per_gres);
        field("mem_per_gres", self.memory_per_gres);
        field("min_nodes", self.min_nodes);
        field("max_nodes", self.max_nodes);
        field("tasks", self.tasks);
        field("tasks_per_node", self.tasks_per_node);
        field("tasks_per_gpu", self.tasks_per_gpu);
        field("tasks_per_socket", self.tasks_per_socket);
        field("tasks_per_core", self.tasks_per_core);
        field("sockets", self.sockets_per_node);
        field("cores_per_socket", self.cores_per_socket);
        field("threads_per_core", self.threads_per_core);
        field("cpus", self.cpus);
        field("cpus_per_task", self.cpus_per_task);
        field("cpus_per_node", self.cpus_per_node);
        field("cpus_per_core", self.cpus_per_core);
        field("overcommit", self.overcommit);
        field("mem", self.memory_per_node);
        field("mem_per_cpu", self.memory_per_cpu);
        field("tmp", self.temporary_disk);
        field("exclusive", self.exclusive);
        field("shuts_others_out", self.shuts_others_out);
        field("time", self.time_limit);
        field("time_by_operator", self.time_by_operator);
        field("time_min", self.time_min);
        field("nodelist", self.nodelist.text);
        field("exclude", self.exclude.text);
        field("constraint", self.constraint);
        field("switches", self.switches);
        field("contiguous", self.contiguous);
        field("signal", self.signal);
        field("signal_lead", self.signal_lead);
        field("signal_shell", self.signal_shell);
        field("best_effort", self.best_effort);
        field("no_overstay", self.no_overstay);
    }
};

} // namespace gpuresv
