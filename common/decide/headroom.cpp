// Keeps the share of each class free that headroom_percent asks for.
#include "common/decide/stages.h"

namespace gpuresv {

int beyond_headroom(const Pass& pass, const std::string& gpu_class, const std::function<Load(NodeIndex)>& free_on) {
    int all = 0;
    int free = 0;
    for (NodeIndex index = 0; index < pass.cluster().nodes.size(); ++index) {
        if (const auto& node = pass.cluster().nodes[index]; pass.in_service(index)) {
            all += count_of(node.gpus, gpu_class);
            free += count_of(node.share_of(free_on(index)).gpus, gpu_class);
        }
    }
    return free - divide_up(all * pass.config.headroom_percent, 100);
}

// A limit may still turn a released job back, and then nobody need have been stopped to make up for it.
static int gpus_that_may_come_back(const Pass& pass, const std::string& gpu_class) {
    int gpus = 0;
    for (const auto* run : pass.all_runs())
        gpus += pass.cluster().enforces_limits && !run->running() ? count_of(run->gpus, gpu_class) : 0;
    return gpus;
}

void keep_headroom(Pass& pass, const Allocation& allocation, Preemption& preemption) {
    if (pass.config.headroom_percent == 0)
        return;
    for (const auto& gpu_class : pass.cluster().classes()) {
        // What is only set aside counts as free, because the job that it is for may never take it.
        const int lack =
            -gpus_that_may_come_back(pass, gpu_class) - beyond_headroom(pass, gpu_class, [&](NodeIndex node) {
                return allocation.free_by(node, pass.now + pass.config.grace);
            });
        std::vector<Candidate> candidates;
        Load all;
        for (const auto* run : pass.all_runs()) {
            const auto slots = pass.slots(run->placement);
            if (lack <= 0 || !run->running() || slots.empty() || run->guarantee > pass.now ||
                count_of(run->gpus, gpu_class) == 0 || !pass.in_service(slots.front().node) ||
                allocation.is_leaving(slots.front().node, run->id, pass.now + pass.config.grace))
                continue;
            candidates.push_back({run, {.gpus = {count_of(run->gpus, gpu_class)}}, preemption_cost(*run, pass.now)});
            all += candidates.back().frees;
            // Whoever has been warned stays chosen, or the notice would never run out.
            if (run->warning())
                candidates.back().cost = {{0, 0, 1}};
        }
        if (const auto victims = cheapest_victims(candidates, {.gpus = {std::clamp(lack, 0, all.gpus[0])}}))
            for (const auto* run : victims->runs)
                if (!run->stopping())
                    preemption.preempt({run}, {Cause::Kind::headroom, pass.now});
    }
}

} // namespace gpuresv
