#include "common/slurm/reading.h"

#include "common/slurm/description.h"

#include <span>

namespace gpuresv::slurm {
namespace {

// As far as anyone can book, and a little more.
constexpr Duration recurrence_horizon = 24h * 200;
constexpr int most_occurrences = 400;

std::vector<std::pair<std::string, int>> reserved_nodes(const reserve_info_t& info, const node_info_msg_t& nodes) {
    std::vector<std::pair<std::string, int>> reserved;
    int cores = 0;
    for (const auto index : node_indices(info.node_inx)) {
        if (index < nodes.record_count && nodes.node_array[index].name) {
            reserved.emplace_back(nodes.node_array[index].name, 0);
            cores += nodes.node_array[index].cpus_efctv * all_cores(nodes.node_array[index]) /
                     std::max<int>(1, nodes.node_array[index].cpus);
        }
    }
    if (info.core_spec_cnt == 0 &&
        (info.core_cnt == 0 || info.core_cnt == NO_VAL || static_cast<int>(info.core_cnt) >= cores))
        return reserved;
    for (auto& [name, count] : reserved) {
        // Slurm 22.05 shows which cores only some seconds later.
        count = divide_up(static_cast<int>(info.core_cnt), static_cast<int>(reserved.size()));
        for (const auto& spec : std::span(info.core_spec, info.core_spec_cnt))
            if (name == spec.node_name)
                count = static_cast<int>(expand_ranges(text_of(spec.core_id)).size());
    }
    return reserved;
}

// Slurm shows only the next occurrence, and moves it on in the controller's own zone.
std::optional<Time> recurrence_after(Time start, std::uint64_t flags) {
    static const Zone zone("");
    if ((flags & RESERVE_FLAG_HOURLY) != 0)
        return start + 1h;
    if ((flags & (RESERVE_FLAG_DAILY | RESERVE_FLAG_WEEKDAY | RESERVE_FLAG_WEEKEND | RESERVE_FLAG_WEEKLY)) == 0)
        return std::nullopt;
    for (auto local = zone.local(start);;) {
        local += Duration{(flags & RESERVE_FLAG_WEEKLY) != 0 ? 168h : 24h}.count();
        const bool weekend = cctz::get_weekday(cctz::civil_day(local)) >= cctz::weekday::saturday;
        if ((flags & (weekend ? RESERVE_FLAG_WEEKDAY : RESERVE_FLAG_WEEKEND)) == 0)
            return zone.at(local);
    }
}

void add_windows(Observation& seen, const reserve_info_t& info, const node_info_msg_t& nodes, Time now) {
    Window window{.name = text_of(info.name),
                  .maintenance = (info.flags & RESERVE_FLAG_MAINT) != 0,
                  .floating = (info.flags & RESERVE_FLAG_TIME_FLOAT) != 0,
                  .magnetic = (info.flags & RESERVE_FLAG_MAGNETIC) != 0,
                  .flexible = (info.flags & (RESERVE_FLAG_FLEX | RESERVE_FLAG_ANY_NODES)) != 0,
                  .nodes = reserved_nodes(info, nodes)};
    std::optional start = from_unix(info.start_time);
    for (int count = 0; start && count < most_occurrences && (count == 0 || *start < now + recurrence_horizon);
         ++count) {
        window.span = {*start, *start + Duration{info.end_time - info.start_time}};
        window.recurrence = count > 0;
        if (window.span.end > now)
            seen.windows.push_back(window);
        start = recurrence_after(*start, info.flags);
    }
}

} // namespace

void read_reservations(Observation& seen, const reserve_info_msg_t& reservations, const node_info_msg_t& nodes,
                       Time now) {
    for (const auto& info : std::span(reservations.reservation_array, reservations.record_count)) {
        const auto name = text_of(info.name);
        if (!name.starts_with(own_prefix))
            add_windows(seen, info, nodes, now);
        else if ((info.flags & RESERVE_FLAG_FLEX) != 0)
            seen.guards.push_back(name);
        else
            seen.fences.push_back({text_of(info.node_list),
                                   {from_unix(info.start_time), from_unix(info.end_time)},
                                   static_cast<int>(info.core_cnt),
                                   name,
                                   expand_ranges(info.core_spec_cnt > 0 ? text_of(info.core_spec[0].core_id) : "")});
    }
}

} // namespace gpuresv::slurm
