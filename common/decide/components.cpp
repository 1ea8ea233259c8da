#include "common/decide/components.h"

#include "common/decide/wait_messages.h"

namespace gpuresv {

bool keep_apart(Pass& pass, Waiting& job) {
    if (job.job->leader == 0)
        return true;
    Names taken;
    for (const auto& [id, run] : pass.books.runs())
        if (run.leader == job.job->leader)
            for (const auto& share : run.placement)
                taken.push_back(share.node);
    auto demand = *job.demand;
    for (auto& option : demand.options)
        option.need.keep_only([&](const Slot& slot) { return !contains(taken, pass.cluster().nodes[slot.node].name); });
    std::erase_if(demand.options, [](const Option& option) { return !option.need.any(); });
    if (std::all_of(demand.options.begin(), demand.options.end(), std::mem_fn(&Option::only_in_booking))) {
        pass.verdicts.explain(*job.job, shares_its_only_nodes());
        return false;
    }
    job.demand = &pass.narrowed_demands.emplace_back(std::move(demand));
    return true;
}

} // namespace gpuresv
