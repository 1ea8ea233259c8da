#include "gpuresvd/api/calls.h"

#include "common/api/protocol.h"

#include <algorithm>
#include <fmt/core.h>

namespace gpuresv {
namespace {

// With an older observation, too much may have happened on the nodes to promise them.
constexpr Duration oldest_observation = 2min;
constexpr std::size_t longest_idempotency_key = 128;

// A hash of what the call asks for. The conditions under which it may be done are no part of that.
std::string request_hash(const Call& call) {
    const Names conditions{"idempotency_key", "dry_run", "max_price", "stops"};
    const auto given = call.request.arguments();
    auto names = given.keys();
    std::sort(names.begin(), names.end());
    auto asked = Json::array().push(join(call.request.path, "/"));
    for (const auto& name : names)
        if (!contains(conditions, name) && !given[name].is_null())
            asked.push(name).push(argument_text(given[name]));
    return sha256(asked.dump());
}

// Returns a receipt without its time and answer, or nothing if the call has no idempotency key.
std::optional<Receipt> receipt_for(const Call& call) {
    if (!call.arguments.has("idempotency_key"))
        return std::nullopt;
    const auto key = call.arguments.text("idempotency_key");
    if (key.empty() || key.size() > longest_idempotency_key || key != printable(key))
        throw malformed(
            fmt::format("--idempotency-key: use printable text of 1 to {} bytes.", longest_idempotency_key));
    return Receipt{.user = call.person.uid, .key = key, .request = request_hash(call)};
}

Json answer_again(const Receipt& earlier, const Receipt& wanted, const Zone& zone) {
    if (earlier.request != wanted.request)
        throw denied("idempotency_key_used",
                     fmt::format("Another change was made under the idempotency key {} at {}, so this one was not "
                                 "made. Give each change a key of its own.",
                                 quote(earlier.key), zone.text(earlier.time)));
    return Json::parse(earlier.answer).set("repeated", true);
}

} // namespace

void Call::await_pass(Uid owner) const {
    service.loop_trigger.request_pass_and_wait(person.administrator ? std::nullopt : std::optional(owner));
}

Json Call::change(const std::function<Json(Transaction&)>& work) const {
    auto receipt = receipt_for(*this);
    await_pass(person.uid);
    if (arguments.flag("dry_run"))
        return read(work);
    Json answer;
    service.transact([&](Transaction& transaction) {
        if (const auto earlier =
                receipt ? transaction.receipts.find(person.uid, receipt->key, transaction.now) : std::nullopt) {
            answer = answer_again(*earlier, *receipt, transaction.zone());
            return;
        }
        if (transaction.now - transaction.observed_at > oldest_observation)
            throw unavailable("slurmctld does not answer, so nothing can be changed for now. Try again later.");
        answer = work(transaction);
        if (receipt) {
            receipt->time = transaction.now;
            receipt->answer = answer.dump();
            transaction.receipt = receipt;
        }
    });
    await_pass(person.uid);
    return answer;
}

Scope Call::scope(const Config& config) const {
    Scope scope{.everyone = person.administrator, .user = person.uid};
    for (const auto& workspace : config.workspaces)
        if (role_of(person, workspace) == Role::manager)
            scope.workspaces.push_back(workspace.name);
    return scope;
}

} // namespace gpuresv
