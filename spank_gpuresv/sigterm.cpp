#include "spank_gpuresv/sigterm.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace gpuresv {
namespace {

// srun is never signalled, because it would kill its step at once. That step is signalled on its own nodes.
bool saves(const Process& process) { return process.catches_sigterm || process.is_srun; }

// A shell runs its trap only once its command has ended, so it does not answer for its children as other programs do.
bool answers_for_children(const Process& process) { return saves(process) && !process.is_shell; }

bool overlap(const std::set<std::string>& some, const std::set<std::string>& others) {
    return std::any_of(some.begin(), some.end(), [&](const std::string& one) { return others.contains(one); });
}

// The processes that no saver answers for, each after its parent.
std::vector<pid_t> independent(const ProcessTable& all) {
    std::vector<pid_t> found;
    std::multimap<pid_t, pid_t> children;
    for (const auto& [id, process] : all) {
        if (all.contains(process.parent))
            children.emplace(process.parent, id);
        else
            found.push_back(id);
    }
    for (std::size_t next = 0; next < found.size(); ++next)
        if (!answers_for_children(all.at(found[next])))
            for (auto [child, end] = children.equal_range(found[next]); child != end; ++child)
                found.push_back(child->second);
    return found;
}

// A program such as `pv` or `sort` catches SIGTERM too, but in a pipeline it only passes on a saver's output.
std::set<pid_t> savers_among(const std::vector<pid_t>& ids, const ProcessTable& all) {
    std::set<pid_t> savers;
    for (const pid_t id : ids) {
        const auto feeds_it = [&](pid_t other) {
            return other != id && answers_for_children(all.at(other)) &&
                   all.at(other).writes.contains(all.at(id).input);
        };
        if (saves(all.at(id)) && std::none_of(ids.begin(), ids.end(), feeds_it))
            savers.insert(id);
    }
    return savers;
}

// Those that read what a saver writes, also through others, with their children.
std::set<pid_t> readers_of(const std::set<pid_t>& savers, const std::vector<pid_t>& ids, const ProcessTable& all) {
    std::set<std::string> pipes;
    for (const pid_t id : savers)
        pipes.insert(all.at(id).writes.begin(), all.at(id).writes.end());
    std::set<pid_t> readers;
    for (bool grew = true; std::exchange(grew, false);) {
        for (const pid_t id : ids) {
            const auto& process = all.at(id);
            if (savers.contains(id) || !(overlap(process.reads, pipes) || readers.contains(process.parent)))
                continue;
            grew = readers.insert(id).second || grew;
            pipes.insert(process.writes.begin(), process.writes.end());
        }
    }
    return readers;
}

std::set<pid_t> ancestors_of(const std::set<pid_t>& ids, const ProcessTable& all) {
    std::set<pid_t> ancestors;
    for (const pid_t id : ids)
        for (pid_t parent = all.at(id).parent; all.contains(parent) && ancestors.insert(parent).second;)
            parent = all.at(parent).parent;
    return ancestors;
}

} // namespace

SigtermPlan::SigtermPlan(const ProcessTable& processes) {
    for (const auto& [id, process] : processes)
        if (!process.is_srun)
            unsignalled_[id] = process.started;
}

std::vector<pid_t> SigtermPlan::take_due(const ProcessTable& processes) {
    std::erase_if(unsignalled_, [&](const auto& entry) {
        const auto found = processes.find(entry.first);
        return found == processes.end() || found->second.started != entry.second;
    });
    const auto ids = independent(processes);
    const auto savers = savers_among(ids, processes);
    const auto readers = readers_of(savers, ids, processes);
    const auto ancestors = ancestors_of(savers, processes);
    std::set<std::string> inputs;
    for (const pid_t id : savers)
        if (!processes.at(id).is_shell)
            inputs.insert(processes.at(id).input);

    std::vector<pid_t> due;
    for (const pid_t id : ids) {
        const auto& process = processes.at(id);
        // `tee` and its like must write out the saver's last words, and then end by themselves.
        if (readers.contains(id) && !process.input.empty() && !saves(process) && !ancestors.contains(id))
            unsignalled_.erase(id);
        const bool is_helper = process.in_background || overlap(process.writes, inputs);
        const bool is_spared = readers.contains(id) || (is_helper && !savers.empty() && !ancestors.contains(id));
        if ((savers.contains(id) || !is_spared) && unsignalled_.erase(id) > 0)
            due.push_back(id);
    }
    return due;
}

} // namespace gpuresv
