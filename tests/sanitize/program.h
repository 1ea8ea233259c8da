#pragma once

#include <filesystem>
#include <string>

// Not argv[0], which slurmstepd overwrites. Debian's names end in -wlm.
inline std::string program() {
    const auto name = std::filesystem::read_symlink("/proc/self/exe").filename().string();
    return name.substr(0, name.find('-'));
}
