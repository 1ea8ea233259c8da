#include "common/decide/reclaim.h"
#include "common/decide/stages.h"
#include "common/decide/victims.h"

namespace gpuresv {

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
