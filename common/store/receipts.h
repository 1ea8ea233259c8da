// The answers to people's recent changes, so that a change which is sent again is not made again.
#pragma once

#include "common/base/ids.h"
#include "common/store/sqlite.h"

#include <optional>
#include <string>

namespace gpuresv {

inline constexpr Duration receipt_lifetime = 24h;
inline constexpr std::int64_t most_receipts_per_user = 1000;

struct Receipt {
    Uid user{};
    // The caller's idempotency key.
    std::string key;
    // A hash of what was asked for.
    std::string request;
    Time time;
    // As JSON.
    std::string answer;
};

class Receipts {
public:
    explicit Receipts(Database& database) : database_(database) {}

    // Unless it is there. An older ledger gets it with its first receipt, so that opening a ledger writes nothing.
    void create_table();

    std::optional<Receipt> find(Uid user, const std::string& key, Time now);
    // Also drops those that are too old, or too many.
    void add(const Receipt& receipt);

private:
    Database& database_;
};

} // namespace gpuresv
