#include "common/slurm/library.h"
#include "common/slurm/reservations.h"
#include "gpuresvd/api/calls.h"
#include "gpuresvd/service/record_json.h"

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

std::string unused_name(const Transaction& transaction, Time start) {
    const auto stem = "maint_" + utc_text(Zone().at(transaction.zone().local(start))).substr(0, 10);
    auto name = stem;
    const auto has_it = [&](const Window& window) { return window.name == name; };
    for (int count = 2; std::any_of(transaction.seen.windows.begin(), transaction.seen.windows.end(), has_it); ++count)
        name = fmt::format("{}_{}", stem, count);
    return name;
}

Window window_from(const Arguments& given, const Transaction& transaction) {
    given.require("start");
    given.require("duration");
    const Time start = given.time("start", transaction.zone(), transaction.now).value_or(transaction.now);
    if (start < transaction.now - 1min)
        throw malformed(fmt::format("--start: {} is in the past.", transaction.zone().text(start)));
    Window window{
        .name = given.text("name"),
        .span = {std::max(start, transaction.now), std::max(start, transaction.now) + given.duration("duration")},
        .maintenance = true};
    if (given.has("name") && trim(window.name).empty())
        throw malformed("--name is empty. Leave it out for a name with the date.");
    if (window.name.starts_with(own_prefix))
        throw malformed(fmt::format("--name: names that begin with {} are gpuresv's own.", own_prefix));
    if (window.name.empty())
        window.name = unused_name(transaction, start);

    const bool all = !given.has("nodes") || lower(given.text("nodes")) == "all";
    for (const auto& name : all ? transaction.seen.all_nodes : slurm::expand_hosts(given.text("nodes"))) {
        if (!contains(transaction.seen.all_nodes, name))
            throw malformed("--nodes: there is no node " + quote(name) + '.' +
                            suggestion(name, transaction.seen.all_nodes));
        window.nodes.emplace_back(name, 0);
    }
    if (window.nodes.empty())
        throw malformed("--nodes: " + quote(given.text("nodes")) + " is not a list of nodes, such as 'g[1-4],h1'.");
    return window;
}

// Decides once with the window in place, and reads off what would change.
Json effects_of(const Window& window, Transaction& transaction) {
    auto jobs = Json::array();
    for (const auto& [id, run] : transaction.ledger.runs()) {
        const auto under_it = [&, &placement = run.placement](const auto& node) {
            return gpus_on(placement, node.first) > 0;
        };
        if (run.limit_end > window.span.start && std::any_of(window.nodes.begin(), window.nodes.end(), under_it))
            jobs.push(Json::object({{"job", run.job.text()},
                                    {"user", run.payer.user_name},
                                    {"guaranteed_until", time_json(run.safe_until())},
                                    {"effect", run.safe_until() > window.span.start ? "conflict" : "stopped"}}));
    }
    auto seen = transaction.seen;
    seen.windows.push_back(window);
    auto memory = transaction.memory;
    auto app_state = transaction.app;
    decide({transaction.config, seen, transaction.people, transaction.now, false, transaction.mode}, transaction.ledger,
           *app::backend_for(transaction.config, app_state), memory, transaction.observed_at);
    auto bookings = Json::array();
    for (const auto& [id, before] : transaction.ledger.changes().reservations) {
        const auto* booking = transaction.ledger.find(id);
        if (!booking || !before || !booking->is_booking() ||
            (booking->losses == before->losses && booking->placement == before->placement))
            continue;
        bookings.push(reservation_json(*booking, Access::full, transaction.now)
                          .set("effect", booking->losses == before->losses ? "moved" : "degraded")
                          .set("refund", su_json(before->cost - booking->cost)));
    }
    transaction.ledger.roll_back();
    return window_json(window).set("bookings", bookings).set("jobs", jobs);
}

bool slurm_has(const Call& call, const std::string& name, Time end) {
    const auto windows = call.read([](Transaction& transaction) { return transaction.seen.windows; });
    return std::any_of(windows.begin(), windows.end(),
                       [&](const Window& window) { return window.name == name && window.span.end == end; });
}

} // namespace

Json list_maintenance(const Call& call) {
    // The command may follow an scontrol at once. Open pages ask all day, and would keep the loop polling slurmctld.
    if (call.proof == Caller::Proof::munge)
        call.await_pass(call.person.uid);
    return call.read([&](Transaction& transaction) {
        std::multimap<Time, const Window*> by_start;
        const bool hidden =
            !call.person.administrator && (slurm::configuration().private_data & PRIVATE_DATA_RESERVATIONS) != 0;
        for (const auto& window : transaction.seen.windows)
            if (!window.nodes.empty() && (window.maintenance || !hidden) &&
                window.span.start < transaction.now + (window.recurrence ? 24h * 14 : forever))
                by_start.emplace(window.span.start, &window);
        return array_of(by_start, [](const auto& entry) { return window_json(*entry.second); });
    });
}

Json add_maintenance(const Call& call) {
    if (!call.person.administrator)
        throw forbidden("Only root and Slurm's operators may add maintenance.");
    // A repeat must not look for the window while the first call is still making it.
    static std::mutex one_at_a_time;
    const std::lock_guard lock(one_at_a_time);
    // The answer is stored before Slurm is asked, so a repeat after a crash makes this window and no second one.
    auto effects = call.change(
        [&](Transaction& transaction) { return effects_of(window_from(call.arguments, transaction), transaction); });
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
    call.service.loop_trigger.request_pass_and_wait();
    return effects.set("dry_run", false);
}

} // namespace gpuresv
