#include "gpuresvd/api/tokens.h"

#include "common/api/secrets.h"

namespace gpuresv {
namespace {

constexpr std::size_t most_tokens_per_user = 20;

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

} // namespace gpuresv
