#include "common/model/person.h"

namespace gpuresv {

Role role_of(const Person& person, const Workspace& workspace) {
    if (person.administrator || contains(workspace.managers, person.name))
        return Role::manager;
    const auto in_group = [&](const std::string& group) { return contains(person.groups, group); };
    const auto in_account = [&](const std::string& account) {
        const auto is_beneath = [&](const Association& own) {
            return contains(split(own.account_path, ','), lower(account));
        };
        return person.accounts.contains(lower(account)) ||
               (person.accounting && std::ranges::any_of(person.accounting->associations, is_beneath));
    };
    const bool member = workspace.open_to_all || contains(workspace.members, person.name) ||
                        std::any_of(workspace.groups.begin(), workspace.groups.end(), in_group) ||
                        std::any_of(workspace.accounts.begin(), workspace.accounts.end(), in_account);
    return member ? Role::member : Role::outsider;
}

Role role_of(const Person& person, const std::string& workspace, const Config& config) {
    if (const auto* found = config.workspace(workspace))
        return role_of(person, *found);
    return person.administrator ? Role::manager : Role::outsider;
}

std::string default_workspace_of(const Person& person, const Config& config) {
    return config.workspace_of("", person.accounting ? person.accounting->default_path : "");
}

Names workspaces_of(const Person& person, const Config& config) {
    auto names = config.workspace_names();
    std::erase_if(names, [&](const auto& name) { return role_of(person, name, config) == Role::outsider; });
    return names;
}

} // namespace gpuresv
