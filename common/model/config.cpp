#include "common/model/config.h"

#include <cctype>

namespace gpuresv {

GpuClass GpuClass::unconfigured(const std::string& name) {
    // MIG profiles are named like 1g.5gb or a100_3g.20gb.
    const auto at = name.find("g.");
    const bool mig = at != std::string::npos && at > 0 && std::isdigit(static_cast<unsigned char>(name[at - 1])) != 0 &&
                     name.find("gb", at) != std::string::npos;
    return {.name = name, .explicit_only = mig};
}

GpuClass Config::gpu_class(const std::string& name) const {
    for (const auto& configured : classes)
        if (configured.name == name)
            return configured;
    return GpuClass::unconfigured(name);
}

const Workspace* Config::workspace(std::string_view name) const {
    static const Workspace open_workspace{.name = "default"};
    const auto wanted = lower(name);
    if (app || (workspaces.empty() && wanted == open_workspace.name))
        return &open_workspace;
    for (const auto& configured : workspaces)
        if (lower(configured.name) == wanted)
            return &configured;
    return nullptr;
}

std::string Config::workspace_of(const std::string& account, std::string_view account_path) const {
    if (app)
        return lower(account.empty() ? default_workspace : account);
    if (workspaces.empty())
        return default_workspace;
    const auto& name = account.empty() ? default_workspace : account;
    const auto* found = account.empty() ? nullptr : workspace(account);
    for (; !found && !account_path.empty(); account_path = cut(account_path, ',').second)
        found = workspace(cut(account_path, ',').first);
    return found ? found->name : name;
}

Names Config::workspace_names() const {
    Names names;
    for (const auto& configured : workspaces)
        names.push_back(configured.name);
    return names.empty() ? Names{default_workspace} : names;
}

std::string Config::ask_staff() const {
    return "ask " + (support_contact.empty() ? "the cluster's administrators" : support_contact);
}

} // namespace gpuresv
