#include "tests/sim/replay/workload.h"

#include "common/base/files.h"
#include "tests/sim/dice.h"

namespace gpuresv::sim {
namespace {

// Hardly any task arrives sooner.
constexpr Duration first_arrival = 24h * 115;
// The few longer tasks are services, which no booking or lease would hold.
constexpr Duration longest_task = 24h;
constexpr Duration shortest_request = 10min;
constexpr Duration furthest_ahead = 24h;

enum Column { cpu_milli = 1, num_gpu = 3, qos = 6, creation_time = 8, deletion_time, scheduled_time, columns };

std::optional<TraceTask> task_of(std::string_view line) {
    std::array<std::string_view, columns> cells;
    for (auto& cell : cells)
        std::tie(cell, line) = cut(line, ',');
    const auto number = [&](Column column) { return parse_number<int>(trim(cells.at(column))).value_or(0); };
    if (number(num_gpu) == 0 || number(scheduled_time) == 0 || Duration{number(creation_time)} < first_arrival)
        return std::nullopt;
    return TraceTask{.arrival = Duration{number(creation_time)} - first_arrival,
                     .length = std::clamp(Duration{number(deletion_time) - number(scheduled_time)}, 1s, longest_task),
                     .gpus = number(num_gpu),
                     // The baselines count only GPUs, so nothing else may be scarce.
                     .cores = std::clamp(number(cpu_milli) / 1000, 1, number(num_gpu) * cores_per_gpu),
                     .best_effort = cells[qos] == "BE"};
}

// Every choice is drawn for every task, so that changing one part of the rule leaves the others as they were.
WorkItem work_item_of(const TraceTask& task, Time arrival, Uid user, const Rule& rule, Dice& dice) {
    const int too_little = dice.between(50, 99);
    const int enough = dice.between(100, 200);
    const auto guess = task.length * (dice.percent(rule.underestimates) ? too_little : enough) / 100;
    const Duration runtime = std::chrono::ceil<std::chrono::minutes>(std::max(guess, shortest_request));
    const bool best_effort = dice.percent(rule.best_effort) && task.best_effort;
    WorkItem item{.script = {.user = user,
                             .gpu_class = "a",
                             .gpus = task.gpus,
                             .cores = task.cores,
                             .request = {.account = "default",
                                         .time_limit = longest_task * 2,
                                         .time_min = runtime,
                                         .best_effort = best_effort},
                             .work = task.length,
                             .learns = true},
                  .arrival = arrival,
                  .booked_at = arrival - dice.between(1h, furthest_ahead),
                  .no_show = dice.percent(rule.no_shows)};
    if (dice.percent(rule.booked) && !task.best_effort && task.length >= shortest_request)
        item.booking = {.gpu_class = "a",
                        .gpus = task.gpus,
                        .start = arrival,
                        .duration = runtime,
                        .name = "mine",
                        .workspace = "default"};
    return item;
}

} // namespace

std::vector<TraceTask> read_trace(const std::string& folder) {
    const auto path = folder + "/openb_pod_list_default.csv";
    std::vector<TraceTask> trace;
    for (const auto& line : split(read_file(path).value_or(""), '\n'))
        if (const auto task = task_of(line))
            trace.push_back(*task);
    if (trace.empty())
        throw std::runtime_error("found no GPU tasks in " + path);
    return trace;
}

std::vector<WorkItem> derive_work(const std::vector<TraceTask>& trace, const Site& site, int load, const Rule& rule,
                                  std::uint64_t seed) {
    Duration needed{};
    Duration last = 1s;
    for (const auto& task : trace) {
        needed += task.length * task.gpus;
        last = std::max(last, task.arrival);
    }
    const Duration span = needed * 100 / load / total_of(site.cluster.all_gpus());
    Dice dice(seed);
    std::vector<WorkItem> items;
    items.reserve(trace.size());
    for (const auto& task : trace)
        items.push_back(work_item_of(task, epoch + furthest_ahead + span * task.arrival.count() / last.count(),
                                     Uid{static_cast<std::uint32_t>(items.size() + 1)}, rule, dice));
    return items;
}

} // namespace gpuresv::sim
