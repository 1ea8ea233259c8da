#include "gpuresvd/http/credentials.h"

#include "common/api/protocol.h"

namespace gpuresv {
namespace {

constexpr std::size_t most_tokens_per_user = 20;

constexpr std::string_view bearer_scheme = "Bearer ";
constexpr auto proxy_secret_header = "Gpuresv-Proxy-Secret";
// A page of another site cannot send this header without the daemon's consent, which is never given.
constexpr auto page_header = "Gpuresv-Page";
// The user whom the page shows.
constexpr auto shown_user_header = "Gpuresv-Uid";
// Each note of a key's use is a write to the disk.
constexpr Duration last_used_step = 1h;

std::shared_ptr<const Person> anonymous(std::string name) {
    return std::make_shared<const Person>(Person{.uid = Uid{~0U}, .name = std::move(name), .known = false});
}

ServiceKey use_key(Keys keys, const std::string& sent, bool writes) {
    auto key = keys.in_force(sha256(sent));
    if (!key)
        throw unauthenticated("The service key is unknown, or has been revoked.");
    if (writes && !key->may_write)
        throw forbidden("The service key " + quote(key->name) + " is read_only.");
    if (const Time now = current_time(); now - key->last_used.value_or(Time{}) >= last_used_step) {
        key->last_used = now;
        keys.put(*key);
    }
    return *key;
}

// All tabs of a browser share one login or sign-on, so another tab may have changed it.
Caller as_shown(Caller caller, const Request& request) {
    if (const auto shown = request.header(shown_user_header);
        !shown.empty() && shown != std::to_string(format_as(caller.person->uid)))
        throw Refusal(Refusal::Kind::unauthenticated, "other_user",
                      "This browser is now logged in as " + quote(caller.person->name) +
                          ", and this page was opened by another user. Nothing was done.");
    return caller;
}

} // namespace

std::string Tokens::issue(Uid user, Time expires) {
    auto token = new_secret();
    const std::lock_guard lock(mutex_);
    std::erase_if(by_hash_, [now = current_time()](const auto& entry) { return entry.second.expires <= now; });
    std::map<std::uint64_t, std::string> own;
    for (const auto& [hash, holder] : by_hash_)
        if (holder.user == user)
            own[holder.serial] = hash;
    if (own.size() >= most_tokens_per_user)
        by_hash_.erase(own.begin()->second);
    by_hash_[sha256(token)] = {user, expires, ++issued_};
    return token;
}

std::optional<Uid> Tokens::user_of(std::string_view token, Use use) {
    const std::lock_guard lock(mutex_);
    const auto found = by_hash_.find(sha256(token));
    if (found == by_hash_.end() || found->second.expires <= current_time())
        return std::nullopt;
    const Uid user = found->second.user;
    if (use == Use::once)
        by_hash_.erase(found);
    return user;
}

void Tokens::revoke_all(Uid user) {
    const std::lock_guard lock(mutex_);
    std::erase_if(by_hash_, [&](const auto& entry) { return entry.second.user == user; });
}

void require_confidential(const Request& request) {
    if (!request.confidential)
        throw Refusal(Refusal::Kind::forbidden, "not_confidential",
                      "Keys and logins are accepted only over HTTPS or from the controller itself. This one crossed "
                      "the network in the clear, so replace it.");
}

std::string bearer_token(const Request& request) {
    const auto authorization = request.header("Authorization");
    return authorization.starts_with(bearer_scheme) ? authorization.substr(bearer_scheme.size()) : "";
}

void Credentials::trust_proxy(const std::string& secret, const std::string& user_header) {
    const std::lock_guard lock(proxy_mutex_);
    proxy_secret_hash_ = secret.empty() ? "" : sha256(secret);
    proxy_user_header_ = user_header;
}

Caller Credentials::by_munge(const Request& request) {
    const auto credential = read_credential(request.header("Authorization").substr(munge_scheme.size()));
    return {Caller::Proof::munge, people_.find(credential.user), credential.digest};
}

Caller Credentials::by_login(const Request& request) {
    require_confidential(request);
    const auto user = logins.user_of(bearer_token(request), Tokens::Use::again);
    if (!user)
        throw unauthenticated("This login has ended.");
    return {Caller::Proof::login, people_.find(*user)};
}

Caller Credentials::by_proxy(const Request& request) {
    require_confidential(request);
    std::unique_lock lock(proxy_mutex_);
    if (sha256(request.header(proxy_secret_header)) != proxy_secret_hash_)
        throw unauthenticated("The sign-on proxy's secret is not the one in [web] proxy_secret_file.");
    const auto name = request.header(proxy_user_header_);
    if (name.empty())
        throw unauthenticated("The sign-on proxy named no user in " + quote(proxy_user_header_) + '.');
    lock.unlock();
    // The proxy goes by a cookie, which the browser also sends with what another site asks for.
    if (const auto site = request.header("Sec-Fetch-Site");
        request.header(page_header).empty() || (!site.empty() && site != "same-origin"))
        throw Refusal(Refusal::Kind::forbidden, "cross_site", "This request did not come from gpuresv's own page.");
    try {
        return {Caller::Proof::proxy, people_.find(name)};
    } catch (const Refusal&) {
        throw forbidden("You are signed on as " + quote(name) + ", who has no account on this cluster.");
    }
}

Caller Credentials::by_key(const Request& request, bool writes) {
    // A reservation app pushes with a bearer token.
    const auto sent = request.header("X-API-Key").empty() ? bearer_token(request) : request.header("X-API-Key");
    if (sent.empty())
        throw unauthenticated("This call needs a service key in X-API-Key.");
    require_confidential(request);
    const auto key = ledger_.with([&](Database& ledger) { return use_key(Keys(ledger), sent, writes); });
    return {Caller::Proof::key, anonymous("key " + key.name)};
}

Caller Credentials::identify(const Request& request, Audience audience) {
    if (audience == Audience::anyone)
        return {Caller::Proof::nothing, anonymous("address " + request.peer)};
    if (audience == Audience::reading_key || audience == Audience::writing_key)
        return by_key(request, audience == Audience::writing_key);
    if (request.header("Authorization").starts_with(munge_scheme)) {
        auto caller = by_munge(request);
        if (audience == Audience::shell_administrator && !caller.person->administrator)
            throw forbidden("Only root and Slurm's operators may do this.");
        return caller;
    }
    if (audience != Audience::user)
        throw unauthenticated("The request has no MUNGE credential.");
    // The proxy is checked first, because it may pass on a bearer token of its own.
    if (!request.header(proxy_secret_header).empty())
        return as_shown(by_proxy(request), request);
    if (!bearer_token(request).empty())
        return as_shown(by_login(request), request);
    throw unauthenticated("The request has no MUNGE credential and no login.");
}

} // namespace gpuresv
