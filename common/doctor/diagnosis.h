// From how Slurm and gpuresv are set up to the faults in that.
#pragma once

#include "common/doctor/plugin_files.h"
#include "common/model/config.h"

#include <map>
#include <string>
#include <vector>

namespace gpuresv {

struct Remedy {
    // Empty if `line` is a command.
    std::string file;
    // If not empty, `line` is a setting for that partition's line in the file.
    std::string partition;
    std::string line;

    bool operator==(const Remedy&) const = default;
    static void fields(auto& self, auto&& field) {
        field("file", self.file);
        field("partition", self.partition);
        field("line", self.line);
    }
};

// Something that the promises rest on and that is not so, with what mends it.
struct Fault {
    std::string code;
    std::string problem;
    std::vector<Remedy> remedies;

    bool operator==(const Fault&) const = default;
    static void fields(auto& self, auto&& field) {
        field("code", self.code);
        field("problem", self.problem);
        field("remedies", self.remedies);
    }
};

struct PartitionSetup {
    std::string name;
    bool managed = false;
    // Those of its nodes that have managed GPUs.
    Names gpu_nodes;
    int priority_tier = 1;
    // Its PreemptMode, or else the cluster's, is SUSPEND.
    bool suspends = false;
    bool forces_sharing = false;
    // Its own OverTimeLimit, if it has one, is not 0.
    std::optional<bool> allows_overtime;
    bool hides_nodes = false;
};

// Slurm's settings are those of the running slurmctld, and files are this host's.
struct Installation {
    std::string release;
    // With a slash at its end.
    std::string folder;
    std::string plugstack;
    Names job_submit_plugins;
    // Nothing on a host that is no controller.
    std::optional<PluginFile> job_submit_plugin;
    // Nothing if plugstack.conf does not name it.
    std::optional<PluginFile> spank_plugin;
    bool layout_differs = false;
    // By release, the managed nodes that run it.
    std::map<std::string, Names> node_releases;
    // Where a job has run for a while without a word from the SPANK plugin. Only the daemon knows.
    Names unheard_nodes;

    std::string select_type;
    Names private_data;
    bool is_federated = false;
    bool counts_memory = true;
    std::string preempt_type;
    // The cluster's PreemptMode has SUSPEND, or WITHIN.
    bool suspends = false;
    bool preempts_within_qos = false;
    bool allows_overtime = false;
    Names scheduler_parameters;
    Names slurmd_parameters;
    Names task_plugins;
    bool constrains_devices = false;
    std::vector<PartitionSetup> partitions;
    // For `notes_on`.
    Names settings_in_use;
};

std::vector<Fault> diagnose(const Installation& installation, const Config& config);

} // namespace gpuresv
