#include "gpuresvd/api/calls.h"

#include "common/base/refusal.h"

namespace gpuresv {
namespace {

// Beyond this, too much may have happened on the nodes to promise them.
constexpr Duration oldest_observation = 2min;

} // namespace

void Call::look(const std::function<void(Desk&)>& work) const { service.transact(work, Service::Keep::nothing); }

Json Call::read(const std::function<Json(Desk&)>& work) const {
    Json answer;
    look([&](Desk& desk) { answer = work(desk); });
    return answer;
}

Json Call::change(const std::function<Json(Desk&)>& work) const {
    alarm.ring_and_wait();
    if (arguments.flag("dry_run"))
        return read(work);
    Json answer;
    service.transact([&](Desk& desk) {
        if (desk.now - desk.observed_at > oldest_observation)
            throw unavailable("slurmctld does not answer, so nothing can be changed for now. Try again later.");
        answer = work(desk);
    });
    alarm.ring_and_wait();
    return answer;
}

Scope Call::scope(const Config& config) const {
    Scope scope{.everyone = person.administrator, .user = person.uid};
    for (const auto& workspace : config.workspaces)
        if (role_of(person, workspace) == Role::manager)
            scope.workspaces.push_back(workspace.name);
    return scope;
}

void Call::require_administrator(const char* what) const {
    if (!person.administrator)
        throw forbidden(std::string("Only root and Slurm's operators may ") + what + '.');
}

} // namespace gpuresv
