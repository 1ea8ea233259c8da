#include "common/slurm/library.h"
#include "common/slurm/reservations.h"
#include "gpuresvd/api/calls.h"
#include "gpuresvd/api/views.h"

#include <fmt/core.h>
#include <mutex>

namespace gpuresv {
namespace {

Json window_json(const Window& window) {
    Names nodes;
    for (const auto& node : window.nodes)
        nodes.push_back(node.first);
    return Json::object({{"name", window.name},
                         {"start", time_json(window.span.start)},
                         {"end", time_json(window.span.end)},
                         {"nodes", slurm::compress_hosts(join(nodes, ","))},
                         {"kind", window.maintenance ? "maintenance" : "reservation"},
                         {"floating", window.floating}});
}

std::string unused_name(const Desk& desk, Time start) {
    const auto stem = "maint_" + utc_text(Zone().at(desk.zone().local(start))).substr(0, 10);
    auto name = stem;
    const auto has_it = [&](const Window& window) { return window.name == name; };
    for (int count = 2; std::any_of(desk.seen.windows.begin(), desk.seen.windows.end(), has_it); ++count)
        name = fmt::format("{}_{}", stem, count);
    return name;
}

Window window_from(const Arguments& given, const Desk& desk) {
    given.require("start");
    given.require("duration");
    const Time start = given.time("start", desk.zone(), desk.now).value_or(desk.now);
    if (start < desk.now - 1min)
        throw malformed(fmt::format("--start: {} is in the past.", desk.zone().text(start)));
    Window window{.name = given.text("name"),
                  .span = {std::max(start, desk.now), std::max(start, desk.now) + given.duration("duration")},
                  .maintenance = true};
    if (given.has("name") && trim(window.name).empty())
        throw malformed("--name is empty. Leave it out for a name with the date.");
    if (window.name.starts_with(own_prefix))
        throw malformed(fmt::format("--name: names that begin with {} are gpuresv's own.", own_prefix));
    if (window.name.empty())
        window.name = unused_name(desk, start);

    const bool all = !given.has("nodes") || lower(given.text("nodes")) == "all";
    for (const auto& name : all ? desk.seen.all_nodes : slurm::expand_hosts(given.text("nodes"))) {
        if (!contains(desk.seen.all_nodes, name))
            throw malformed("--nodes: there is no node " + quote(name) + '.' + suggestion(name, desk.seen.all_nodes));
        window.nodes.emplace_back(name, 0);
    }
    if (window.nodes.empty())
        throw malformed("--nodes: " + quote(given.text("nodes")) + " is not a list of nodes, such as 'g[1-4],h1'.");
    return window;
}

// Decides once with the window in place, and reads off what would change.
Json effects_of(const Window& window, Desk& desk) {
    auto jobs = Json::array();
    for (const auto& [id, run] : desk.books.runs()) {
        const auto under_it = [&, &placement = run.placement](const auto& node) {
            return gpus_on(placement, node.first) > 0;
        };
        if (run.limit_end > window.span.start && std::any_of(window.nodes.begin(), window.nodes.end(), under_it))
            jobs.push(Json::object({{"job", run.job.text()},
                                    {"user", run.payer.user_name},
                                    {"guaranteed_until", time_json(run.guarantee)},
                                    {"effect", run.guarantee > window.span.start ? "conflict" : "stopped"}}));
    }
    auto seen = desk.seen;
    seen.windows.push_back(window);
    auto memory = desk.memory;
    decide({desk.config, seen, desk.people, desk.now}, desk.books, memory, desk.observed_at);
    auto bookings = Json::array();
    for (const auto& [id, before] : desk.books.changes().reservations) {
        const auto* booking = desk.books.find(id);
        if (!booking || !before || !booking->is_booking() ||
            (booking->losses == before->losses && booking->placement == before->placement))
            continue;
        bookings.push(reservation_json(*booking, Access::full, desk.now)
                          .set("effect", booking->losses == before->losses ? "moved" : "degraded")
                          .set("refund", su_json(before->cost - booking->cost)));
    }
    desk.books.roll_back();
    return window_json(window).set("bookings", bookings).set("jobs", jobs);
}

bool slurm_has(const Call& call, const std::string& name, Time end) {
    bool found = false;
    call.look([&](Desk& desk) {
        found = std::any_of(desk.seen.windows.begin(), desk.seen.windows.end(),
                            [&](const Window& window) { return window.name == name && window.span.end == end; });
    });
    return found;
}

} // namespace

Json list_maintenance(const Call& call) {
    // The command may follow an scontrol at once. Open pages ask all day, and would keep the loop polling slurmctld.
    if (call.proof == Caller::Proof::munge)
        call.alarm.ring_and_wait();
    return call.read([&](Desk& desk) {
        std::multimap<Time, const Window*> by_start;
        const bool hidden =
            !call.person.administrator && (slurm::configuration().private_data & PRIVATE_DATA_RESERVATIONS) != 0;
        for (const auto& window : desk.seen.windows)
            if (!window.nodes.empty() && (window.maintenance || !hidden) &&
                window.span.start < desk.now + (window.recurrence ? 24h * 14 : forever))
                by_start.emplace(window.span.start, &window);
        auto windows = Json::array();
        for (const auto& [start, window] : by_start)
            windows.push(window_json(*window));
        return windows;
    });
}

Json add_maintenance(const Call& call) {
    call.require_administrator("add maintenance");
    // A repeat must not look for the window while the first call is still making it.
    static std::mutex one_at_a_time;
    const std::lock_guard lock(one_at_a_time);
    // The answer is stored before Slurm is asked, so a repeat after a crash makes this window and no second one.
    auto effects = call.change([&](Desk& desk) { return effects_of(window_from(call.arguments, desk), desk); });
    if (call.arguments.flag("dry_run"))
        return effects.set("dry_run", true);
    const auto name = effects["name"].text();
    const auto time_of = [&](const char* key) {
        return effects[key].is_null() ? never : from_utc_text(effects[key].text()).value_or(never);
    };
    try {
        if (effects["repeated"].is_null() || !slurm_has(call, name, time_of("end")))
            slurm::create_maintenance(name, effects["nodes"].text(), {time_of("start"), time_of("end")});
    } catch (const slurm::Error& error) {
        throw denied("slurm_refused", fmt::format("Slurm refused the reservation {}: {}.", quote(name), error.cause()));
    }
    call.alarm.ring_and_wait();
    return effects.set("dry_run", false);
}

} // namespace gpuresv
