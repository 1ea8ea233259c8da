#include "common/api/secrets.h"
#include "gpuresvd/api/calls.h"
#include "gpuresvd/api/views.h"
#include "gpuresvd/log.h"

#include <fmt/core.h>

namespace gpuresv {
namespace {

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
    auto list = Json::array();
    call.ledger.with([&](Database& ledger) {
        for (const auto& key : Keys(ledger).all())
            list.push(key_json(key));
    });
    return list;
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
