// Secrets that stand for a user for a while. They live in memory, by their hashes.
#pragma once

#include "common/base/ids.h"
#include "common/base/time.h"

#include <map>
#include <mutex>

namespace gpuresv {

// Safe to use from any thread.
class Tokens {
public:
    enum class Use { again, once };

    // Beyond a limit, the user's oldest stops working.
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

} // namespace gpuresv
