#include "cli/actions.h"
#include "cli/output.h"

#include <fmt/core.h>

namespace gpuresv {
namespace {

struct Stretch {
    Interval span;
    std::int64_t free = 0;
    bool maintenance = false;
};

// The fewest that are free during the hour.
std::string cell(const std::vector<Stretch>& timeline, Interval hour, std::int64_t all, std::size_t width) {
    std::optional<std::int64_t> fewest;
    bool maintenance = false;
    auto stretch = std::partition_point(timeline.begin(), timeline.end(),
                                        [&](const Stretch& one) { return one.span.end <= hour.start; });
    for (; stretch != timeline.end() && stretch->span.overlaps(hour); ++stretch) {
        fewest = std::min(fewest.value_or(all), stretch->free);
        maintenance = maintenance || stretch->maintenance;
    }
    if (!fewest)
        return std::string(width, ' ');
    const auto text = fmt::format("{:>{}}", *fewest > 0 ? std::to_string(*fewest) : maintenance ? "M" : ".", width);
    return coloured(text, *fewest == 0 ? Tone::bad : *fewest == all ? Tone::good : Tone::warning);
}

void print_class(const Invocation& invocation, const Json& gpu_class) {
    const auto& zone = invocation.client.zone();
    std::vector<Stretch> timeline;
    for (const auto& stretch : gpu_class["timeline"].items())
        timeline.push_back({{time_of(stretch["start"]), time_of(stretch["end"])},
                            stretch["free"].integer(),
                            stretch["maintenance"].integer() > 0});
    const auto all = gpu_class["gpus"].integer();
    const auto width = std::max<std::size_t>(3, std::to_string(all).size() + 1);

    fmt::print("{}\n", coloured(fmt::format("{}: {} at {} an hour each", plain(gpu_class["class"]), counted(all, "GPU"),
                                            su(gpu_class["rate"])),
                                Tone::heading));
    const auto first = zone.text(timeline.front().span.start);
    fmt::print("{:<8}", first.substr(first.rfind(' ') + 1));
    for (int hour = 0; hour < 24; ++hour)
        fmt::print("{:>{}}", fmt::format("{:02}", hour), width);
    for (cctz::civil_day day(zone.local(timeline.front().span.start)); zone.at(day) < timeline.back().span.end; ++day) {
        fmt::print("\n{:<8}", cctz::format("%a %d", Zone().at(day), {}));
        for (cctz::civil_hour hour(day); cctz::civil_day(hour) == day; ++hour)
            fmt::print("{}", cell(timeline, {zone.at(hour), zone.at(hour + 1)}, all, width));
    }
    fmt::print("\n");
    if (gpu_class["slot_asked"].boolean())
        fmt::print("Earliest slot: {}\n",
                   gpu_class["earliest"].is_null() ? "none" : local_time(invocation, gpu_class["earliest"]));
    fmt::print("\n");
}

} // namespace

void avail(Invocation& invocation) {
    const auto answer = invocation.call("GET", {"availability"});
    if (printed_as_json(invocation, answer))
        return;
    for (const auto& gpu_class : answer.items())
        print_class(invocation, gpu_class);
    fmt::print("GPUs that are free for the whole hour; . is none, M is maintenance.\n");
}

} // namespace gpuresv
