// The service keys with which other programs use the ledger. Only their hashes are stored.
#pragma once

#include "common/store/sqlite.h"

#include <optional>

namespace gpuresv {

struct ServiceKey {
    std::string hash;
    std::string name;
    // Enough of the key to recognise it.
    std::string prefix;
    bool may_write = false;
    Time created;
    std::optional<Time> last_used;
    std::optional<Time> revoked;
};

class Keys {
public:
    explicit Keys(Database& database) : database_(database) {}

    // Oldest first, revoked ones too.
    std::vector<ServiceKey> all();
    std::optional<ServiceKey> in_force(const std::string& hash);
    // Whether a key that may write is in force and has been used. All that it can write is a controller's business.
    bool serve_a_controller();

    // Replaces the one with the same hash.
    void put(const ServiceKey& key);
    // False if no key of that name is in force.
    bool revoke(const std::string& name, Time now);

private:
    std::vector<ServiceKey> where(const std::string& condition, const Database::Values& values = {});

    Database& database_;
};

} // namespace gpuresv
