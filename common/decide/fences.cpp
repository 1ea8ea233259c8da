// Works out the Slurm reservations that keep jobs without GPUs off promised cores.
#include "common/decide/stages.h"

namespace gpuresv {
namespace {

// A shorter gap between bookings is of little use to other jobs.
constexpr Duration shortest_gap = 5min;

Time round_down(Time time, Duration step) { return time - time.time_since_epoch() % step; }

// At most two a node, because many reservations slow Slurm's backfill: the next busy stretch, and all that follows.
std::vector<Interval> stretches(std::vector<Interval> busy) {
    std::sort(busy.begin(), busy.end(),
              [](const Interval& left, const Interval& right) { return left.start < right.start; });
    std::vector<Interval> merged;
    for (const auto& span : busy) {
        if (merged.empty() || (merged.size() == 1 && span.start >= merged.back().end + shortest_gap))
            merged.push_back(span);
        merged.back().end = std::max(merged.back().end, span.end);
    }
    return merged;
}

// Those of an administrator's reservations, which Slurm may pick for the fence as well.
int reserved_cores(const Pass& pass, const Node& node, Interval span) {
    int reserved = 0;
    for (const auto& window : pass.seen.windows)
        if (window.span.overlaps(span) && !window.holds_whole_nodes())
            for (const auto& [name, cores] : window.nodes)
                reserved = name == node.name ? std::max(reserved, cores) : reserved;
    return reserved;
}

// Slurm picks a fence's cores without regard to jobs or GPUs. So it must be wider by those that ungated jobs sit on,
// and reach every socket that a booking's GPUs may be on.
int width_for(const Pass& pass, const Node& node, Interval span, int needed, const std::vector<const Job*>& ungated) {
    std::set<int> taken;
    for (const auto* job : ungated)
        if (job->ended > span.start)
            taken.insert(job->core_ids.at(node.name).begin(), job->core_ids.at(node.name).end());
    if (taken.empty() && node.gpu_sockets.empty())
        return std::min(needed, node.cores);
    std::vector<int> order;
    for (const auto& fence : pass.seen.fences)
        if (fence.node == node.name && fence.span.overlaps(span))
            order = fence.core_ids;
    for (int core = 0; std::ssize(order) < node.cores; ++core)
        if (!contains(order, core))
            order.push_back(core);
    std::map<int, int> needed_on_socket;
    for (const int socket : node.gpu_sockets)
        needed_on_socket[socket] = needed;
    int width = 0;
    for (int count = 1; const int core : order) {
        if (!taken.contains(core)) {
            const bool is_needed_there =
                node.is_near_gpus(core) && needed_on_socket[core / node.cores_per_socket]-- > 0;
            width = needed-- > 0 || is_needed_there ? count : width;
        }
        ++count;
    }
    return needed > 0 ? node.cores : std::min(width, node.cores);
}

} // namespace

std::vector<Fence> wanted_fences(const Pass& pass, const std::vector<Plan>& plans) {
    const auto& nodes = pass.cluster().nodes;
    // Ends are rounded, so that a fence is not made anew in every pass while a time slides.
    const Time latest = round_down(pass.now, 24h * 30) + 24h * 450;
    std::vector<std::vector<Interval>> busy(nodes.size());
    // As Slurm's backfill does, a start that is planned keeps its whole nodes. That needs no change to other jobs.
    std::vector<std::vector<Interval>> planned(nodes.size());
    for (const auto* reservation : pass.ledger.unlisted())
        for (const auto& slot : pass.slots(reservation->placement))
            (reservation->is_provisional() ? planned : busy)[slot.node].push_back(
                reservation->span.from(pass.now).until(latest));
    for (const auto& plan : plans)
        for (const auto& slot : plan.follows_cpu_job ? Slots{} : pass.slots(plan.placement))
            planned[slot.node].push_back(
                Interval{round_down(plan.span.start, 1min), round_down(plan.span.end, 10min) + 10min}
                    .from(pass.now)
                    .until(latest));
    std::map<std::string, std::vector<const Job*>> ungated;
    for (const auto& job : pass.seen.jobs)
        for (const auto& entry : job.core_ids)
            ungated[entry.first].push_back(&job);

    std::vector<Fence> fences;
    for (NodeIndex index = 0; index < nodes.size(); ++index) {
        const auto& node = nodes[index];
        auto spans = std::move(busy[index]);
        spans.insert(spans.end(), planned[index].begin(), planned[index].end());
        for (const auto& entry : pass.ledger.timetable().on(node.name))
            spans.push_back(entry.span.from(pass.now).until(latest));
        std::erase_if(spans, [&](const Interval& span) { return span.empty() || !pass.in_service(index); });
        for (const auto span : stretches(std::move(spans))) {
            const auto promised = node.capacity() - pass.calendar.room(index, span, {claims::fenced});
            const bool whole = node.exclusive_user ||
                               std::ranges::any_of(planned[index], [&](Interval one) { return one.overlaps(span); });
            if (const int needed = node.cores_covering(promised); needed > 0)
                fences.push_back({node.name, span,
                                  whole ? node.cores
                                        : width_for(pass, node, span, needed + reserved_cores(pass, node, span),
                                                    ungated[node.name])});
        }
    }
    return fences;
}

} // namespace gpuresv
