// Who someone is, and what that makes them in a workspace.
#pragma once

#include "common/base/ids.h"
#include "common/model/config.h"

#include <functional>
#include <map>
#include <memory>

namespace gpuresv {

// The most GPUs at once, by class. The key "" stands for all classes together.
using GpuLimits = std::map<std::string, int>;

// One of Slurm's QOS, as far as it bears on bookings.
struct Qos {
    GpuLimits in_all;
    GpuLimits per_user;
    GpuLimits per_account;
    bool allows_jobs = true;
    // Its limits go before those of a partition's QOS.
    bool overrides_partition = false;
    // It has a limit of any kind that one user's jobs share, and one that the jobs of an account share.
    bool limits_user = false;
    bool limits_account = false;
};

// A user's place in one of Slurm's accounts.
struct Association {
    // That account and then those above it, as "child,parent".
    std::string account_path;
    // Empty if it holds for every partition.
    std::string partition;
    Names qos;
    // The least of its own GrpTRES and those of the accounts above it.
    GpuLimits limits;
    bool allows_jobs = true;
    // Whether it has a limit of any kind that its jobs share, and those of its accounts that have one.
    bool limits_user = false;
    Names limited_accounts;
};

// What Slurm's accounting says of a user.
struct Accounting {
    std::vector<Association> associations;
    // The `account_path` of the default account.
    std::string default_path;
    // All of the site's, by name. Never null.
    std::shared_ptr<const std::map<std::string, Qos>> qos = std::make_shared<std::map<std::string, Qos>>();
};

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
    // Nothing where Slurm has no accounting, and until that has been read.
    std::optional<Accounting> accounting;
};

using Directory = std::function<const Person&(Uid)>;

enum class Role { outsider, member, manager };

Role role_of(const Person& person, const Workspace& workspace);
// For a workspace that may be gone from the configuration.
Role role_of(const Person& person, const std::string& workspace, const Config& config);

Names workspaces_of(const Person& person, const Config& config);
// The workspace of the person's jobs and bookings that name none.
std::string default_workspace_of(const Person& person, const Config& config);

} // namespace gpuresv
