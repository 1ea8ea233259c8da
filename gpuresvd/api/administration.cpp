// The calls that only an administrator's shell may make: backups, the report of observe mode, and service keys.
#include "common/api/protocol.h"
#include "common/observe/findings.h"
#include "gpuresvd/api/calls.h"
#include "gpuresvd/service/log.h"
#include "gpuresvd/service/record_json.h"

#include <fmt/core.h>

namespace gpuresv {
namespace {

constexpr int usual_findings = 20;

constexpr std::size_t longest_key_name = 128;
constexpr std::size_t shown_of_key = 15;

Json key_json(const ServiceKey& key) {
    return Json::object({{"name", key.name},
                         {"prefix", key.prefix},
                         {"scope", key.may_write ? "read_write" : "read_only"},
                         {"created", time_json(key.created)},
                         {"last_used", time_json(key.last_used)},
                         {"revoked", time_json(key.revoked)}});
}

Names names_in_force(Keys keys) {
    Names names;
    for (const auto& key : keys.all())
        if (!key.revoked)
            names.push_back(key.name);
    return names;
}

} // namespace

Response back_up_ledger(const Call& call) {
    return {.body = call.service.backup(), .content_type = "application/vnd.sqlite3"};
}

Json restore_ledger(const Call& call) {
    // No key changes meanwhile, so none that is revoked can come back.
    call.ledger.with([&](Database&) { call.service.restore(call.request.body); });
    call.service.loop_trigger.request_pass_and_wait();
    return Json::object({{"restored", true}});
}

Json show_report(const Call& call) {
    const auto& given = call.arguments;
    const Time start = given.time("start", call.service.config()->zone, current_time()).value_or(Time{});
    call.service.loop_trigger.request_pass_and_wait();
    return Findings(call.service.folder().findings())
        .report(start, given.has("limit") ? given.count("limit") : usual_findings,
                [&](Uid user) { return call.service.people.find(user)->name; });
}

Json create_key(const Call& call) {
    const auto name = call.arguments.text("name");
    if (name.empty() || name.size() > longest_key_name || name != printable(name) || name != trim(name))
        throw malformed(
            fmt::format("{} cannot be a key's name. Use 1 to {} characters.", quote(name), longest_key_name));
    const auto scope = call.arguments.has("scope") ? call.arguments.text("scope") : "read_only";
    if (scope != "read_only" && scope != "read_write")
        throw malformed("--scope: " + quote(scope) + " is not read_only or read_write.");
    const auto secret = "gpures_" + new_secret();
    const ServiceKey key{sha256(secret), name, secret.substr(0, shown_of_key), scope == "read_write", current_time()};
    call.ledger.with([&](Database& ledger) {
        if (contains(names_in_force(Keys(ledger)), name))
            throw denied("name_taken",
                         "There is already a key called " + quote(name) + ". Revoke it, or choose another name.");
        Keys(ledger).put(key);
    });
    log(fmt::format("{} created the {} key {}", call.person.name, scope, quote(name)));
    return key_json(key).set("key", secret);
}

Json list_keys(const Call& call) {
    return array_of(call.ledger.with([](Database& ledger) { return Keys(ledger).all(); }), key_json);
}

Json revoke_key(const Call& call) {
    const Time now = current_time();
    call.ledger.with([&](Database& ledger) {
        if (!Keys(ledger).revoke(call.subject, now))
            throw not_found("No key called " + quote(call.subject) + " is in force." +
                            suggestion(call.subject, names_in_force(Keys(ledger))));
    });
    log(fmt::format("{} revoked the key {}", call.person.name, quote(call.subject)));
    return Json::object({{"name", call.subject}, {"revoked", time_json(now)}});
}

} // namespace gpuresv
