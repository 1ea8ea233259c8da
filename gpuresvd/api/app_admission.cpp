// How a controller gets leases and best-effort admissions in the reservation-app protocol.
#include "gpuresvd/api/app_rows.h"
#include "gpuresvd/service/remote_leases.h"

namespace gpuresv {
namespace {

constexpr Duration shortest_lease = 60s;
constexpr Duration longest_lease = 24h * 366;
constexpr std::size_t longest_notes = 4096;
// The loop waits while candidates are judged. Any beyond this number are granted, and judged on creation.
constexpr std::size_t most_judged = 100;

struct Ask {
    std::shared_ptr<const Person> person;
    std::int64_t gpu_class = 0;
    RemoteRequest terms;
};

// Looks the user up, so it is called before anything is locked.
Ask ask_from(const Call& call, const app::Fields& given, const char* key) {
    RemoteRequest terms{.workspace = given.text("group_name"), .gpus = given.gpus("gpu_count"), .key = given.text(key)};
    if (!given.flag("best_effort"))
        terms.duration = Duration{given.number("duration_seconds", shortest_lease.count(), longest_lease.count())};
    const auto gpu_class = given.number("gpu_class_id");
    return {call.service.people.find(given.text("username")), gpu_class, terms};
}

void admit(Schedule& schedule, const Ask& ask, const std::string& actor) {
    auto terms = ask.terms;
    terms.workspace = schedule.config.workspace_of(terms.workspace);
    if (!schedule.config.workspace(terms.workspace))
        throw not_found("There is no workspace " + quote(terms.workspace) + '.');
    const auto gpu_class = name_numbered(ask.gpu_class, schedule.cluster().classes());
    if (!gpu_class)
        throw not_found("There is no GPU class " + std::to_string(ask.gpu_class) + '.');
    terms.gpu_class = *gpu_class;
    admit_remote(schedule, *ask.person, terms, actor);
}

Json row_with_key(const Call& call, const std::string& key) {
    const auto rows = rows_where(call, "remote_key = ?", {key}).items();
    return rows.empty() ? Json() : rows.front();
}

// The protocol leaves out what gpuresv's own interface gives as null.
Json denial_json(const Refusal& refusal) {
    auto denial = Json::object({{"detail", refusal.what()}, {"code", refusal.code}, {"retryable", refusal.retryable}});
    return refusal.not_before ? denial.set("not_before", utc_text(*refusal.not_before)) : denial;
}

// Leases before best-effort, and then the oldest first.
std::vector<app::Fields> ranked(std::vector<app::Fields> candidates) {
    const auto rank = [](const app::Fields& candidate) {
        return std::pair(candidate.flag("best_effort"),
                         candidate.has("pod_created_at") ? candidate.time("pod_created_at") : never);
    };
    std::stable_sort(candidates.begin(), candidates.end(),
                     [&](const auto& left, const auto& right) { return rank(left) < rank(right); });
    return candidates;
}

// Tries the requests one after the other and keeps nothing. Returns the refusals by key.
std::map<std::string, Refusal> denials_among(const Call& call, const std::vector<Ask>& asks) {
    std::map<std::string, Refusal> denials;
    call.service.inspect([&](Transaction& transaction) {
        auto schedule = transaction.schedule();
        for (const auto& ask : asks) {
            try {
                admit(schedule, ask, call.person.name);
            } catch (const Refusal& refusal) {
                if (refusal.kind == Refusal::Kind::denied)
                    denials.emplace(ask.terms.key, refusal);
            }
        }
    });
    return denials;
}

} // namespace

Response admit_for_controller(const Call& call) {
    const app::Fields given(call.request.arguments());
    if (given.flag("on_demand") == given.flag("best_effort"))
        throw malformed("A service key makes leases and best-effort admissions: set one of on_demand and best_effort.");
    const auto key = given.text("idempotency_key");
    if (const auto earlier = row_with_key(call, key); !earlier.is_null())
        return {.body = earlier.dump()};
    auto ask = ask_from(call, given, "idempotency_key");
    ask.terms.notes = given.optional_text("notes", longest_notes);
    try {
        const auto made = call.change([&](Transaction& transaction) {
            // A repeat may have overtaken this request.
            if (transaction.history.has_remote_key(key))
                return Json(false);
            auto schedule = transaction.schedule();
            admit(schedule, ask, call.person.name);
            return Json(true);
        });
        return {made.boolean() ? 201 : 200, row_with_key(call, key).dump()};
    } catch (const Refusal& refusal) {
        auto response = refusal_response(refusal);
        response.body = denial_json(refusal).dump();
        return response;
    }
}

Json select_admissions(const Call& call) {
    std::vector<Ask> asks;
    Names unjudged;
    std::set<std::string> offered;
    for (const auto& candidate : ranked(app::Fields(call.request.arguments()).list("candidates"))) {
        const auto key = candidate.text("pod_uid");
        candidate.gpus("gpu_count");
        if (!offered.insert(key).second)
            continue;
        try {
            if (offered.size() <= most_judged && row_with_key(call, key).is_null())
                asks.push_back(ask_from(call, candidate, "pod_uid"));
            else
                unjudged.push_back(key);
        } catch (const Refusal&) {
            // Creating it will say what is wrong with it.
            unjudged.push_back(key);
        }
    }
    const auto denials = denials_among(call, asks);
    auto granted = Json::array();
    auto withheld = Json::array();
    for (const auto& ask : asks) {
        const auto denial = denials.find(ask.terms.key);
        if (denial == denials.end()) {
            granted.push(ask.terms.key);
            continue;
        }
        const bool outranked = denial->second.code.starts_with("capacity_") && denials_among(call, {ask}).empty();
        withheld.push(
            denial_json(outranked ? denied_for_now("outranked",
                                                   "It fits alone, but not after those that were granted before it.")
                                  : denial->second)
                .set("pod_uid", ask.terms.key));
    }
    for (const auto& key : unjudged)
        granted.push(key);
    return Json::object({{"granted_pod_uids", granted}, {"withheld", withheld}});
}

} // namespace gpuresv
