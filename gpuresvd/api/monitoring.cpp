#include "common/base/codec.h"
#include "gpuresvd/api/calls.h"
#include "gpuresvd/api/views.h"

#include <fmt/core.h>

namespace gpuresv {
namespace {

using Samples = std::map<std::string, std::int64_t>;

// The loop looks at Slurm every second or, on a large cluster, every twenty.
constexpr Duration longest_silence = 1min;

// By state.
std::map<std::string, GpuCounts> gpus_in_use(const Desk& desk) {
    std::map<std::string, GpuCounts> used{{"guaranteed", {}}, {"overstaying", {}}, {"best_effort", {}}};
    for (const auto& [id, run] : desk.books.runs())
        for (const auto& [gpu_class, count] : run.gpus)
            add_to(used[run.best_effort            ? "best_effort"
                        : run.guarantee > desk.now ? "guaranteed"
                                                   : "overstaying"],
                   gpu_class, count);
    for (const auto* reservation : desk.books.unlisted())
        if (reservation->is_remote())
            add_to(used["guaranteed"], reservation->gpu_class(), reservation->gpu_total());
    return used;
}

Samples gpus_by_state(const Desk& desk) {
    const auto used = gpus_in_use(desk);
    Samples samples;
    for (const auto& [gpu_class, all] : desk.cluster().all_gpus()) {
        const auto labels = label("class", gpu_class) + ',';
        int unused = all;
        for (const auto& [state, gpus] : used) {
            samples[labels + label("state", state)] = count_of(gpus, gpu_class);
            unused -= count_of(gpus, gpu_class);
        }
        // A job on a draining node counts as a job, so that the states add up to the class.
        const int absent =
            std::clamp(all - count_of(desk.cluster().gpus_in_service(), gpu_class), 0, std::max(0, unused));
        samples[labels + label("state", "out_of_service")] = absent;
        samples[labels + label("state", "idle")] = std::max(0, unused - absent);
    }
    return samples;
}

Samples booked_gpus(const Desk& desk) {
    Samples samples;
    for (const auto& gpu_class : desk.cluster().classes())
        samples[label("class", gpu_class)] = 0;
    for (const auto& list : {desk.books.timetable().starting_by(desk.now), desk.books.unlisted()})
        for (const auto* reservation : list)
            if (reservation->is_booking() && reservation->span.contains(desk.now))
                samples[label("class", reservation->gpu_class())] += reservation->gpu_total();
    return samples;
}

Samples waits_by_code(const Desk& desk) {
    std::map<Code, std::int64_t> counts;
    for (const auto& [job, reason] : desk.memory.verdicts)
        ++counts[reason->code];
    Samples samples;
    for (const auto& [code, count] : counts)
        samples[label("code", name_of(code))] = count;
    return samples;
}

} // namespace

Json show_status(const Call& call) {
    const auto faults = call.service.faults();
    return call.read([&](Desk& desk) {
        const auto used = gpus_in_use(desk);
        auto classes = Json::array();
        for (const auto& name : desk.cluster().classes()) {
            auto entry = Json::object({{"class", name},
                                       {"gpus", count_of(desk.cluster().all_gpus(), name)},
                                       {"in_service", count_of(desk.cluster().gpus_in_service(), name)}});
            for (const auto& [state, gpus] : used)
                entry.set(state, count_of(gpus, name));
            classes.push(entry);
        }
        auto problems = Json::array();
        for (const auto& [subject, problem] : desk.problems)
            problems.push(fmt::format("{}: {}", subject, problem));
        const auto& unlisted = desk.books.unlisted();
        const auto leases = std::count_if(unlisted.begin(), unlisted.end(), std::not_fn(&Reservation::is_booking));
        return Json::object({{"version", PACKAGE_VERSION},
                             {"mode", name_of(desk.mode)},
                             {"observed_at", time_json(desk.observed_at)},
                             {"classes", classes},
                             {"bookings", std::ssize(desk.books.reservations()) - leases},
                             {"running_jobs", desk.books.runs().size()},
                             {"waiting_jobs", desk.memory.verdicts.size()},
                             {"problems", problems},
                             {"faults", encode(faults)}});
    });
}

Response show_health(const Call& call) {
    Response response;
    call.look([&](Desk& desk) {
        const bool healthy = desk.now - desk.observed_at <= longest_silence && !desk.problems.contains("slurm") &&
                             !desk.problems.contains("ledger") && !desk.problems.contains("clock");
        // Only the subjects: anyone may ask, and the texts name users and files.
        auto subjects = Json::array();
        for (const auto& [subject, problem] : desk.problems)
            subjects.push(subject);
        response = {
            healthy ? 200 : 503,
            Json::object({{"healthy", healthy}, {"observed_at", time_json(desk.observed_at)}, {"problems", subjects}})
                .dump()};
    });
    return response;
}

Response show_metrics(const Call& call) {
    auto text = call.service.metrics.text();
    call.look([&](Desk& desk) {
        text += metric_text("gpus", "gauge", "Managed GPUs.", gpus_by_state(desk)) +
                metric_text("booked_gpus", "gauge", "GPUs in open bookings, used or not.", booked_gpus(desk)) +
                metric_text("waiting_jobs", "gauge", "Jobs that gpuresv keeps waiting.", waits_by_code(desk)) +
                metric_text("problems", "gauge", "Problems that 'gpuresv status' shows.",
                            {{"", std::ssize(desk.problems)}}) +
                metric_text("last_observation_timestamp_seconds", "gauge", "When Slurm last answered.",
                            {{"", to_unix(desk.observed_at)}});
    });
    return {.body = text, .content_type = "text/plain; version=0.0.4; charset=utf-8"};
}

} // namespace gpuresv
