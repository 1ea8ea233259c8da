// Finds gpuresv's plugins on this host as Slurm would, and reads what they were built for.
#pragma once

#include <optional>
#include <string>

namespace gpuresv {

struct PluginFile {
    // As it was named, if it was not found.
    std::string path;
    // Slurm's release, such as "22.05.8", and gpuresv's version. Empty if it is not there or is not gpuresv's.
    std::string built_for;
    std::string version;
};

// `folders` is Slurm's PluginDir.
PluginFile find_plugin(const std::string& name, const std::string& folders);

// How a plugstack.conf, or a file that it includes, names the SPANK plugin.
std::optional<std::string> spank_plugin_in(const std::string& plugstack);

} // namespace gpuresv
