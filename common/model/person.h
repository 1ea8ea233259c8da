// Who someone is, and what that makes them in a workspace.
#pragma once

#include "common/base/ids.h"
#include "common/model/config.h"

#include <functional>
#include <map>

namespace gpuresv {

struct Person {
    Uid uid{};
    // The number, if the controller does not know the user.
    std::string name;
    bool known = true;
    // root, SlurmUser or one of Slurm's operators.
    bool administrator = false;
    Names groups;
    // Slurm's accounts, each with the user's fair-share factor there.
    std::map<std::string, double> accounts;
};

using Directory = std::function<const Person&(Uid)>;

enum class Role { outsider, member, manager };

Role role_of(const Person& person, const Workspace& workspace);
// For a workspace that may be gone from the configuration.
Role role_of(const Person& person, const std::string& workspace, const Config& config);

Names workspaces_of(const Person& person, const Config& config);

} // namespace gpuresv
