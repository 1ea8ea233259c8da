// Looks users up in the host's user database and in Slurm's accounting, and remembers them for a while.
#pragma once

#include "common/rules/person.h"
#include "common/slurm/accounting.h"

#include <memory>
#include <mutex>

namespace gpuresv {

// Safe to use from any thread. A look-up may wait for a directory server, so callers make it before they lock anything.
class People {
public:
    std::shared_ptr<const Person> find(Uid user);

    // Throws a Refusal if there is no such user.
    std::shared_ptr<const Person> find(const std::string& name);

    // Reads Slurm's accounting if it is time to. Throws slurm::Error.
    void refresh();
    void forget();

private:
    using Clock = std::chrono::steady_clock;

    std::mutex mutex_;
    std::map<Uid, std::pair<Clock::time_point, std::shared_ptr<const Person>>> known_;
    std::shared_ptr<const slurm::Standings> standings_ = std::make_shared<slurm::Standings>();
    std::optional<Clock::time_point> standings_read_;
};

} // namespace gpuresv
