#include "common/decide/reclaim.h"
#include "common/decide/stages.h"
#include "common/decide/victims.h"

#include <fmt/core.h>

namespace gpuresv {
namespace {

bool limit_comes_first(const Pass& pass, const Run& run, Time needed) {
    return run.limit_end <= std::max(needed, std::max(pass.now, run.guarantee) + pass.config.grace);
}

void clear_for_maintenance(Pass& pass, const Run& run) {
    const auto slots = pass.slots(run.placement);
    if (const Time first = pass.calendar.next(slots, Claim::window, pass.now);
        first < std::min(run.guarantee, run.limit_end))
        pass.memory.conflicts.push_back(fmt::format(
            "Job {} is guaranteed until {}, under a Slurm reservation on {}. It is not stopped before then.",
            run.job.text(), pass.zone().text(run.guarantee), join(nodes_of(run.placement))));
    const Time window = pass.calendar.next(slots, Claim::window, std::max(pass.now, run.guarantee));
    if (window < never && !limit_comes_first(pass, run, window) &&
        pass.due(std::max(window, run.guarantee) - pass.lead()))
        press(pass, {&run}, {Cause::Kind::maintenance, window});
}

} // namespace

void stop_unconditionally(Pass& pass) {
    pass.memory.conflicts.clear();
    for (const auto* run : pass.all_runs())
        stop_if_bound_to(pass, *run);
}

void stop_if_bound_to(Pass& pass, const Run& run) {
    if (run.deadline)
        return;
    if (run.evicted())
        press(pass, {&run}, Cause(*run.cause));
    else if (run.no_overstay && !run.best_effort && run.limit_end > run.guarantee + 1s)
        press(pass, {&run}, {Cause::Kind::own_request, run.guarantee});
    else
        clear_for_maintenance(pass, run);
}

int beyond_headroom(const Pass& pass, const std::string& gpu_class, const std::function<Load(NodeIndex)>& free_on) {
    int all = 0;
    int free = 0;
    for (NodeIndex index = 0; index < pass.cluster().nodes.size(); ++index) {
        if (const auto& node = pass.cluster().nodes[index]; node.up) {
            all += count_of(node.gpus, gpu_class);
            free += count_of(node.share_of(free_on(index)).gpus, gpu_class);
        }
    }
    return free - divide_up(all * pass.config.headroom_percent, 100);
}

void keep_headroom(Pass& pass) {
    if (pass.config.headroom_percent == 0)
        return;
    for (const auto& gpu_class : pass.cluster().classes()) {
        // What is only set aside counts as free, because the job that it is for may never take it.
        const int lack = -beyond_headroom(
            pass, gpu_class, [&](NodeIndex node) { return pass.floor.free_by(node, pass.now + pass.config.grace); });
        std::vector<Candidate> candidates;
        Load all;
        for (const auto* run : pass.all_runs()) {
            const auto slots = pass.slots(run->placement);
            if (lack <= 0 || !run->running() || slots.empty() || run->guarantee > pass.now ||
                count_of(run->gpus, gpu_class) == 0 || !pass.cluster().nodes[slots.front().node].up ||
                pass.floor.is_leaving(slots.front().node, run->id, pass.now + pass.config.grace))
                continue;
            candidates.push_back({run, {.gpus = {count_of(run->gpus, gpu_class)}}, harm_of(*run, pass.now)});
            all += candidates.back().frees;
            // Whoever has been warned stays chosen, or the notice would never run out.
            if (run->warning)
                candidates.back().harm = {{0, 0, 1}};
        }
        if (const auto victims = least_harm(candidates, {.gpus = {std::clamp(lack, 0, all.gpus[0])}}))
            for (const auto* run : victims->runs)
                if (!run->deadline)
                    press(pass, {run}, {Cause::Kind::headroom, pass.now});
    }
}

} // namespace gpuresv
