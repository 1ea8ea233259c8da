#include "common/decide/limit_holds.h"

#include "common/decide/shared_limits.h"
#include "common/decide/start_failures.h"

#include <fmt/core.h>

namespace gpuresv {
namespace {

bool is_per_user(const std::string& limit) {
    return limit.find("PerUser") != std::string::npos || limit.starts_with("AssocMax");
}

bool shares(const Pass& pass, const std::string& limit, const Job& job, const Job& other) {
    if (is_per_user(limit))
        return other.user == job.user;
    if (limit.starts_with("QOSGrp"))
        return other.submitter.qos == job.submitter.qos;
    // If it seems to have none, the limit is newer than what gpuresv has read of the accounts.
    const auto own = limits_of(pass, job);
    if (own.empty() || !other.state)
        return other.account == job.account;
    return std::ranges::any_of(limits_of(pass, other), [&](const std::string& one) { return contains(own, one); });
}

} // namespace

std::optional<Reason> limit_hold(const Pass& pass, const Job& job) {
    const auto* assessed = pass.assessed(job);
    if (!assessed || assessed->limit.empty())
        return std::nullopt;
    auto reason = blocked_by_slurm(assessed->limit);
    if (reason.waiting_helps && is_per_user(assessed->limit) && !assessed->owner_has_running_jobs) {
        reason.waiting_helps = false;
        reason.detail = fmt::format("Slurm does not start this job ({}): {}, though you run no other job. Waiting will "
                                    "not help: ask for less, or use another account or QOS.",
                                    assessed->limit, explain_slurm_reason(assessed->limit).cause);
    }
    return reason;
}

LimitsInBookings::Use LimitsInBookings::use_of(const std::string& limit, const Job& job,
                                               const Reservation& booking) const {
    const auto nodes = nodes_of(booking.placement);
    Use use;
    for (const auto& other : pass_.seen.jobs) {
        if (other.phase != Job::Phase::running && !other.completing)
            continue;
        const auto* run = pass_.run_of(other.id);
        // The booking would take over a job that it serves, and not stop it.
        const bool is_in_the_way =
            run && !booking.serves(other.user, run->payer.workspace) &&
            run->safe_until() < std::min(run->limit_end, std::max(booking.span.start, pass_.now) + 1s) &&
            std::ranges::any_of(run->placement, [&](const Share& share) { return contains(nodes, share.node); });
        if (!shares(pass_, limit, job, other))
            use.has_other_victims = use.has_other_victims || is_in_the_way;
        else if (is_in_the_way)
            use.gpus_to_be_freed += total_of(run->gpus);
        else
            use.others_stay = true;
    }
    return use;
}

bool LimitsInBookings::is_lifted_by_stops(const Job& job, int gpus, const Reservation& booking) {
    const auto& limit = pass_.assessed(job)->limit;
    if (booking.span.start > pass_.now + pass_.lead() || !explain_slurm_reason(limit).waiting_helps)
        return false;
    const auto [entry, is_new] = known_.try_emplace({booking.id, job.user, job.account, limit});
    if (is_new)
        entry->second = use_of(limit, job, booking);
    const auto& use = entry->second;
    int all_gpus = 0;
    for (const auto& slot : pass_.slots(booking.placement))
        all_gpus += total_of(pass_.cluster().nodes[slot.node].gpus);
    const bool could_stay = use.has_other_victims && gpus < all_gpus;
    // A booking is within its owner's limits, and a job that only takes the place of others adds nothing to their use.
    return use.gpus_to_be_freed > 0 && !could_stay && (use.gpus_to_be_freed >= gpus || !use.others_stay);
}

} // namespace gpuresv
