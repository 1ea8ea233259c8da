#include "common/charges/billing.h"
#include "common/rules/rules.h"
#include "gpuresvd/api/calls.h"
#include "gpuresvd/api/views.h"

#include <cmath>

namespace gpuresv {
namespace {

Json purse_json(const Call& call, Desk& desk, const Workspace& workspace, std::optional<Uid> user, Time at,
                bool may_see_entries) {
    const auto budget = user ? workspace.member_budget : workspace.pool_budget;
    const Su spent = committed(desk.books, {workspace.name, user}, workspace.period, at, desk.zone());
    auto purse = Json::object({{"budget", su_json(budget)},
                               {"spent", su_json(spent)},
                               {"left", su_json(budget ? std::optional(*budget - spent) : std::nullopt)}});
    if (!call.arguments.flag("entries") || !may_see_entries)
        return purse;
    auto entries = Json::array();
    for (const auto& entry :
         desk.history.entries(workspace.name, user, budget_period(workspace.period, at, desk.zone())))
        if (workspace.period != BudgetPeriod::open || desk.books.find(entry.reservation))
            entries.push(entry_json(entry, user ? entry.member : entry.pool));
    return purse.set("entries", entries);
}

Json hours_json(std::int64_t seconds) { return std::round(static_cast<double>(seconds) / 3600 * 1e4) / 1e4; }

std::vector<Use> ongoing_use(const Desk& desk) {
    std::vector<Use> uses;
    for (const auto& [id, run] : desk.books.runs()) {
        if (!run.running())
            continue;
        const bool covered = !run.chain.empty();
        const auto kind = run.best_effort                ? Use::Kind::best_effort
                          : !covered                     ? Use::Kind::overstay
                          : run.chain.front().is_lease() ? Use::Kind::lease
                                                         : Use::Kind::booking;
        const Time from = covered           ? run.chain.front().span.start
                          : run.best_effort ? run.since
                                            : std::max(run.guarantee, run.overstay_billed);
        uses.push_back({kind, run.payer, {std::max(from, run.since), desk.now}, total_of(run.gpus)});
    }
    return uses;
}

void add_to(Usage& total, const Usage& part) {
    for (const auto member : {&Usage::booked, &Usage::used, &Usage::leased, &Usage::overstay, &Usage::best_effort})
        total.*member += part.*member;
    total.no_shows += part.no_shows;
    total.cost += part.cost;
}

} // namespace

Json show_balance(const Call& call) {
    const auto& given = call.arguments;
    const auto person =
        given.has("user") ? call.service.people.find(given.text("user")) : call.service.people.find(call.person.uid);
    return call.read([&](Desk& desk) {
        const Time at = given.time("at", desk.zone(), desk.now).value_or(desk.now);
        if (auto refusal = given.has("workspace") ? check_membership(call.person, given.text("workspace"), desk.config)
                                                  : std::nullopt)
            throw std::move(*refusal);
        auto balances = Json::array();
        for (const auto& name :
             given.has("workspace") ? Names{given.text("workspace")} : workspaces_of(*person, desk.config)) {
            const auto& workspace = *desk.config.workspace(name);
            const bool manager = role_of(call.person, workspace) == Role::manager;
            if (person->uid != call.person.uid && !manager)
                continue;
            const auto period = budget_period(workspace.period, at, desk.zone());
            const bool sees_pool = manager || workspace.pool_budget;
            balances.push(
                Json::object({{"workspace", workspace.name},
                              {"user", person->name},
                              {"period", period_names.at(static_cast<std::size_t>(workspace.period))},
                              {"renews", time_json(period.end)},
                              {"member", purse_json(call, desk, workspace, person->uid, at, true)},
                              {"pool", sees_pool ? purse_json(call, desk, workspace, {}, at, manager) : Json()}}));
        }
        if (person->uid != call.person.uid && balances.items().empty())
            throw forbidden("Only a manager of their workspace may see another user's balance.");
        return balances;
    });
}

Json show_usage(const Call& call) {
    const auto& given = call.arguments;
    const auto by = given.text("by");
    if (!by.empty() && by != "user" && by != "workspace")
        throw malformed("--by: " + quote(by) + " is not user or workspace.");
    return call.read([&](Desk& desk) {
        const Time end = given.time("end", desk.zone(), desk.now).value_or(desk.now + 1s);
        const Interval span{given.time("start", desk.zone(), desk.now).value_or(end - 24h * 30), end};
        require_in_order(span, desk.zone());
        std::map<std::pair<std::string, std::string>, Usage> rows;
        for (const auto& usage : desk.history.usage(call.scope(desk.config), span, ongoing_use(desk)))
            if ((!given.has("user") || usage.user == given.text("user")) &&
                (!given.has("workspace") || lower(usage.workspace) == lower(given.text("workspace"))))
                add_to(rows[{by == "user" ? "" : usage.workspace, by == "workspace" ? "" : usage.user}], usage);
        auto list = Json::array();
        for (const auto& [key, usage] : rows)
            list.push(Json::object({{"workspace", text_or_null(key.first)},
                                    {"user", text_or_null(key.second)},
                                    {"booked_hours", hours_json(usage.booked)},
                                    {"used_hours", hours_json(usage.used)},
                                    {"leased_hours", hours_json(usage.leased)},
                                    {"overstay_hours", hours_json(usage.overstay)},
                                    {"best_effort_hours", hours_json(usage.best_effort)},
                                    {"no_shows", usage.no_shows},
                                    {"cost", su_json(usage.cost)}}));
        return list;
    });
}

} // namespace gpuresv
