// A second connection to the real ledger, for keys and for controllers' lists, which the loop does not wait for.
#pragma once

#include "common/ledger/sqlite.h"

#include <mutex>

namespace gpuresv {

// Safe to use from any thread. `work` may call the Service, but a Service transaction that came here could deadlock.
class LedgerConnection {
public:
    explicit LedgerConnection(const std::string& path) : database_(path) {}

    auto with(const auto& work) {
        const std::lock_guard lock(mutex_);
        return work(database_);
    }

private:
    std::mutex mutex_;
    Database database_;
};

} // namespace gpuresv
