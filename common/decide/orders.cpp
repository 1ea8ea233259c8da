// Writes the orders that make Slurm's jobs match the ledger.
#include "common/decide/stages.h"
#include "common/gate/node_link.h"

#include <fmt/core.h>

namespace gpuresv {
namespace {

constexpr std::size_t releases_per_round = 64;
// Slurm's scheduler stops at the first job of a reservation that it cannot start, such as one whose node is being
// cleaned.
constexpr int guard_count = 8;

// When the daemon ends a stopped job itself. An idle salloc has no step whose node would. A batch job's node does, but
// if it missed the daemon's notification it begins the grace only after its next look.
Time backstop(const Job& job, const Grant& grant, Time deadline) {
    return deadline + 2s + (job.interactive ? 0s : longest_silence + grant.least_signal_lead() + grant.grace);
}

Grant grant_of(const Pass& pass, const Run& run) {
    Grant grant{.run = run.id,
                .attempt = run.attempt,
                .reservation = run.reservation(),
                .grace = pass.config.grace,
                .notification_port = pass.config.port,
                .warning = run.warning(),
                .signal_due = run.cause() && run.signal_lead,
                .signal_at = run.signalled(),
                .signal_lead = run.granted_lead(pass.config),
                .deadline = run.deadline(),
                .booking_cancelled = run.cause() && run.cause()->kind == Cause::Kind::cancelled,
                .preemptable = run.preemptable_from.has_value()};
    if (run.best_effort)
        return grant;
    const Time guarantee = stated_guarantee(pass.ledger, run);
    grant.guarantee = guarantee;
    if (run.signal_lead && !grant.signal_at && run.stops_at_guarantee())
        grant.signal_at = run.signal_time(pass.config, guarantee);
    return grant;
}

// Those in which no job waits, or else all.
Names free_guards(const Pass& pass, const Names& all) {
    auto guards = all;
    for (const auto& job : pass.seen.jobs)
        if (job.phase == Job::Phase::pending && !job.slurm_reservation.empty())
            std::erase(guards, job.slurm_reservation);
    return guards.empty() ? all : guards;
}

// They go before all other orders.
void write_releases(const Admission& admission, Decisions& decisions) {
    const auto& pass = admission.pass;
    std::set<std::string> fenced;
    for (const auto* fences : {&pass.seen.fences, &std::as_const(decisions.fences)})
        for (const auto& fence : *fences)
            fenced.insert(fence.node);
    // Slurm's scheduler stops at the first job of a partition that it cannot start.
    const bool others_queue =
        pass.seen_in_part || std::any_of(pass.seen.jobs.begin(), pass.seen.jobs.end(),
                                         [](const Job& job) { return job.phase == Job::Phase::pending && !job.held; });

    const auto guards = free_guards(pass, decisions.guards);
    std::vector<JobOrder> orders;
    for (const auto& [id, release] : admission.releases()) {
        const auto& run = *pass.ledger.find(id);
        const auto behind_fence = [&](const Share& share) { return fenced.contains(share.node); };
        const bool guarded = (others_queue || std::any_of(run.placement.begin(), run.placement.end(), behind_fence)) &&
                             !pass.seen.core_reservation_of(*release.job);
        orders.push_back({run.job,
                          run.job == release.job->id ? release.job->record : 0,
                          {.kind = Order::Kind::release,
                           .attempt = run.attempt,
                           .revision = release.job->state->revision,
                           .grant = grant_of(pass, run),
                           .pinned = release.pinned,
                           .guard = guarded ? guards.at(orders.size() % guards.size()) : "",
                           .more_follow = (admission.releases().size() - orders.size() - 1) % releases_per_round != 0},
                          run.payer.user});
    }
    decisions.orders.insert(decisions.orders.begin(), orders.begin(), orders.end());
}

// Its serial grows only if it differs from the one that the job has.
Grant renewed_grant(const Pass& pass, const Run& run, const Job& job) {
    auto grant = grant_of(pass, run);
    const auto* written = job.grant();
    grant.serial = written ? written->serial : 0;
    grant.serial += written && *written == grant ? 0 : 1;
    return grant;
}

std::vector<Order::Addressee> other_components(const Pass& pass, const Run& run) {
    std::vector<Order::Addressee> others;
    for (const auto& [id, other] : pass.ledger.runs())
        if (const auto* job = other.leader == run.leader && id != run.id ? pass.job(other.job) : nullptr;
            job && other.running())
            others.push_back({job->record, job->attempt, renewed_grant(pass, other, *job)});
    return others;
}

void write_update(Pass& pass, const Run& run, const Job& job) {
    const auto grant = renewed_grant(pass, run, job);
    const bool changed = !job.grant() || job.grant()->serial != grant.serial;
    // The first update also takes it out of its guard, and holds it against a requeue.
    if (changed || !job.held || job.slurm_reservation.starts_with(own_prefix))
        pass.order(job, {.kind = Order::Kind::update,
                         .others = run.leader != 0 && run.stopping() ? other_components(pass, run)
                                                                     : std::vector<Order::Addressee>{},
                         .grant = grant});
    if (grant.deadline && pass.timers.reached_or_set(backstop(job, grant, *grant.deadline)))
        pass.order(job, {.kind = Order::Kind::end});
}

// The guards that are to exist. They get other names when they must be made anew.
Names guard_names(const Observation& seen) {
    // Slurm fixes a guard's nodes, and how it checks who may use it, as it is made.
    const auto made_for = std::hash<std::string>{}(join(seen.all_nodes) + (seen.cluster.needs_association ? "+" : ""));
    Names names;
    for (int number = 1; number <= guard_count && !seen.cluster.nodes.empty(); ++number)
        names.push_back(fmt::format("{}guard_{:04x}_{}", own_prefix, made_for & 0xffffU, number));
    return names;
}

} // namespace

Decisions write_orders(Pass& pass, const Admission& admission, std::vector<Fence> fences) {
    for (const auto& [id, run] : pass.ledger.runs())
        if (const auto* job = pass.job(run.job); job && (run.running() || job->booting))
            write_update(pass, run, *job);
    // Such a job got past the gate, so its nodes launch nothing. Requeued, it can wait its turn.
    for (const auto& job : pass.seen.jobs)
        if (job.phase == Job::Phase::running && job.state && !job.grant() && !pass.run_of(job.id))
            pass.order(job, {.kind = Order::Kind::end});
    auto sleeping = nodes_to_wake(pass);
    auto decisions = pass.finish();
    decisions.nodes_to_wake = std::move(sleeping);
    decisions.fences = std::move(fences);
    decisions.guards = guard_names(pass.seen);
    if (!admission.releases().empty())
        write_releases(admission, decisions);
    return decisions;
}

} // namespace gpuresv
