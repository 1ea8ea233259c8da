// Has the plugin look at jobs that did not pass the gate: those that were there before gpuresv was, and those that want
// much memory where a node has since been booked. The plugin decides what becomes of each.
#include "common/decide/stages.h"

#include <fmt/core.h>

namespace gpuresv {
namespace {

// Each is a call, and no start should wait for thousands.
constexpr int most_looks_at_memory = 200;

// A dismissed job's nodes still count on from its last grant, which changed less than once a second.
int serial_after_all_earlier(Time now) { return static_cast<int>(to_unix(now) - 1'600'000'000); }

// Returns the partitions that have such a node.
std::set<const Partition*> note_booked_nodes(const Pass& pass, Inspections& inspections) {
    std::set<std::string> booked;
    std::set<const Partition*> partitions;
    for (const auto& fence : pass.seen.fences) {
        const auto node = pass.cluster().find(fence.node);
        if (!node || fence.cores >= pass.cluster().nodes[*node].cores)
            continue;
        booked.insert(fence.node);
        for (const auto& partition : pass.cluster().partitions)
            if (std::ranges::binary_search(partition.nodes, *node))
                partitions.insert(&partition);
    }
    inspections.bookings_seen += std::ranges::includes(inspections.booked_nodes, booked) ? 0 : 1;
    inspections.booked_nodes = std::move(booked);
    return partitions;
}

void inspect(Pass& pass, const Job& job) {
    if (job.phase == Job::Phase::pending)
        return pass.order(job, {.kind = Order::Kind::gate});
    pass.order(job, {.kind = Order::Kind::update,
                     .grant = Grant{.attempt = job.attempt,
                                    .serial = serial_after_all_earlier(pass.now),
                                    .guarantee = job.ended,
                                    .notification_port = pass.config.port}});
}

} // namespace

void inspect_ungated(Pass& pass, Inspections& inspections) {
    std::string managed;
    for (const auto& partition : pass.seen.cluster.partitions)
        managed += std::to_string(partition.nodes.size()) + ',';
    const auto booked = note_booked_nodes(pass, inspections);
    const auto is_booked = [&](const Partition* partition) { return booked.contains(partition); };
    const auto earlier = std::exchange(inspections.jobs, {});
    int looks_at_memory = 0;
    for (const auto& job : pass.seen.jobs) {
        const bool running = job.phase == Job::Phase::running;
        const bool for_memory = job.outgrows_its_cpus && !booked.empty() &&
                                std::ranges::any_of(pass.cluster().managed_partitions(job.partition), is_booked);
        if (job.state || job.phase == Job::Phase::finished ||
            !(running ? total_of(gpus_of(job.allocation)) > 0 : job.may_want_gpus || for_memory))
            continue;
        auto key = fmt::format("{} {} {} {} {} {}", job.record, job.attempt, running, job.slurm_reservation, managed,
                               for_memory ? inspections.bookings_seen : 0);
        if (!earlier.contains(key)) {
            if (for_memory && ++looks_at_memory > most_looks_at_memory) {
                pass.timers.ask_for_another_pass();
                continue;
            }
            inspect(pass, job);
        }
        inspections.jobs.insert(std::move(key));
    }
}

} // namespace gpuresv
