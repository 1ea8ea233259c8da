// From how Slurm and gpuresv are set up to the faults in that.
#pragma once

#include "common/config/config.h"
#include "common/doctor/fault.h"
#include "common/doctor/plugin_files.h"

#include <map>

namespace gpuresv {

struct PartitionSetup {
    std::string name;
    bool managed = false;
    // Those of its nodes that have managed GPUs.
    Names gpu_nodes;
    int priority_tier = 1;
    // Its PreemptMode, or else the cluster's, is not OFF.
    bool preemptible = false;
    bool forces_sharing = false;
    // Its own OverTimeLimit, if it has one, is not 0.
    std::optional<bool> allows_overtime;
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
    bool counts_memory = true;
    std::string preempt_type;
    bool preempts = false;
    bool allows_overtime = false;
    Names scheduler_parameters;
    Names slurmd_parameters;
    Names task_plugins;
    bool constrains_devices = false;
    std::vector<PartitionSetup> partitions;
};

std::vector<Fault> diagnose(const Installation& installation, const Config& config);

} // namespace gpuresv
