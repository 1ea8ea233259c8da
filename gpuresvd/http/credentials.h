// Finds out who sent a request, and whether they may make such a call at all.
#pragma once

#include "common/store/keys.h"
#include "gpuresvd/http/server.h"
#include "gpuresvd/service/service.h"

#include <map>
#include <mutex>

namespace gpuresv {

// Secrets that stand for a user for a while. Only their hashes are kept, in memory. It is safe to use from any thread.
class Tokens {
public:
    enum class Use { again, once };

    // If the user has too many tokens, the oldest stops working.
    std::string issue(Uid user, Time expires);
    std::optional<Uid> user_of(std::string_view token, Use use);
    void revoke_all(Uid user);

private:
    struct Holder {
        Uid user;
        Time expires;
        std::uint64_t serial;
    };

    std::mutex mutex_;
    std::map<std::string, Holder> by_hash_;
    std::uint64_t issued_ = 0;
};

// Whom a call is for.
enum class Audience {
    anyone,
    // By MUNGE, a browser's login or the sign-on proxy.
    user,
    // By MUNGE alone, so that a stolen login cannot be made to last.
    shell_user,
    shell_administrator,
    reading_key,
    writing_key,
};

struct Caller {
    enum class Proof { nothing, munge, login, proxy, key };

    Proof proof = Proof::nothing;
    // Without a user, only its name is set: "key portal", or the peer's address.
    std::shared_ptr<const Person> person;
    // The digest of the request that the MUNGE credential was made for.
    std::string digest;
};

// Throws a Refusal for a secret that came over a network in the clear.
void require_confidential(const Request& request);

// Safe to use from any thread.
class Credentials {
public:
    Credentials(People& people, LedgerConnection& ledger) : people_(people), ledger_(ledger) {}

    // Throws a Refusal.
    Caller identify(const Request& request, Audience audience);

    // With an empty secret, no proxy is trusted.
    void trust_proxy(const std::string& secret, const std::string& user_header);

    Tokens links;
    Tokens logins;

private:
    Caller by_munge(const Request& request);
    Caller by_login(const Request& request);
    Caller by_proxy(const Request& request);
    Caller by_key(const Request& request, bool writes);

    People& people_;
    LedgerConnection& ledger_;
    std::mutex proxy_mutex_;
    std::string proxy_secret_hash_;
    std::string proxy_user_header_;
};

std::string bearer_token(const Request& request);

} // namespace gpuresv
