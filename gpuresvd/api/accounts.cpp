#include "common/ledger/billing.h"
#include "gpuresvd/api/calls.h"
#include "gpuresvd/service/record_json.h"

#include <cmath>

namespace gpuresv {
namespace {

Json budget_json(const Call& call, Transaction& transaction, const Workspace& workspace, std::optional<Uid> user,
                 Time at, bool may_see_entries) {
    const auto budget = user ? workspace.member_budget : workspace.pool_budget;
    const Su spent = committed(transaction.ledger, {workspace.name, user}, workspace.period, at, transaction.zone());
    auto account = Json::object({{"budget", su_json(budget)},
                                 {"spent", su_json(spent)},
                                 {"left", su_json(budget ? std::optional(*budget - spent) : std::nullopt)}});
    if (!call.arguments.flag("entries") || !may_see_entries)
        return account;
    auto entries = Json::array();
    for (const auto& entry :
         transaction.history.entries(workspace.name, user, budget_period(workspace.period, at, transaction.zone())))
        if (workspace.period != BudgetPeriod::open || transaction.ledger.find(entry.reservation))
            entries.push(entry_json(entry, user ? entry.member : entry.pool));
    return account.set("entries", entries);
}

Json hours_json(std::int64_t seconds) { return std::round(static_cast<double>(seconds) / 3600 * 1e4) / 1e4; }

std::vector<Use> ongoing_use(const Transaction& transaction) {
    std::vector<Use> uses;
    for (const auto& [id, run] : transaction.ledger.runs()) {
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
        uses.push_back({kind, run.payer, {std::max(from, run.since), transaction.now}, total_of(run.gpus)});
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
    return call.read([&](Transaction& transaction) {
        const Time at = given.time("at", transaction.zone(), transaction.now).value_or(transaction.now);
        if (auto refusal = given.has("workspace")
                               ? check_membership(call.person, given.text("workspace"), transaction.config)
                               : std::nullopt)
            throw std::move(*refusal);
        auto balances = Json::array();
        for (const auto& name :
             given.has("workspace") ? Names{given.text("workspace")} : workspaces_of(*person, transaction.config)) {
            const auto& workspace = *transaction.config.workspace(name);
            const bool manager = role_of(call.person, workspace) == Role::manager;
            if (person->uid != call.person.uid && !manager)
                continue;
            const auto period = budget_period(workspace.period, at, transaction.zone());
            const bool sees_pool = manager || workspace.pool_budget;
            balances.push(Json::object(
                {{"workspace", workspace.name},
                 {"user", person->name},
                 {"period", period_names.at(static_cast<std::size_t>(workspace.period))},
                 {"renews", time_json(period.end)},
                 {"member", budget_json(call, transaction, workspace, person->uid, at, true)},
                 {"pool", sees_pool ? budget_json(call, transaction, workspace, {}, at, manager) : Json()}}));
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
    return call.read([&](Transaction& transaction) {
        const Time end = given.time("end", transaction.zone(), transaction.now).value_or(transaction.now + 1s);
        const Interval span{given.time("start", transaction.zone(), transaction.now).value_or(end - 24h * 30), end};
        require_in_order(span, transaction.zone());
        std::map<std::pair<std::string, std::string>, Usage> rows;
        for (const auto& usage :
             transaction.history.usage(call.scope(transaction.config), span, ongoing_use(transaction)))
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
