// A second connection to the real ledger, for keys and for controllers' lists, which the loop does not wait for.
#pragma once

#include "common/ledger/sqlite.h"

#include <functional>
#include <mutex>

namespace gpuresv {

// Safe to use from any thread. `work` may take a turn at the Service, but no turn there may come here.
class SideLedger {
public:
    explicit SideLedger(const std::string& path) : database_(path) {}

    void with(const std::function<void(Database&)>& work) {
        const std::lock_guard lock(mutex_);
        work(database_);
    }

private:
    std::mutex mutex_;
    Database database_;
};

} // namespace gpuresv
