// Looks users up in the host's user database and in Slurm's accounting, and remembers them for a while.
#pragma once

#include "common/model/person.h"
#include "common/slurm/accounting.h"

#include <deque>
#include <memory>
#include <mutex>

namespace gpuresv {

// Safe to use from any thread. A look-up may wait for a directory server, so callers make it before they lock anything.
class People {
public:
    std::shared_ptr<const Person> find(Uid user);

    // Looks up only a user who is new. An outdated entry is returned as it is, and queued for `catch_up`.
    std::shared_ptr<const Person> last_known(Uid user);
    // Looks up queued users for a few milliseconds only, so that thousands of users hold up no pass.
    void catch_up();

    // Throws a Refusal if there is no such user.
    std::shared_ptr<const Person> find(const std::string& name);

    // Asks Slurm's accounting about this user now, so that a change which was just made there counts. While Slurm does
    // not answer, it returns what was known.
    std::shared_ptr<const Person> find_afresh(Uid user);

    // Reads Slurm's accounting if it is time to. Throws slurm::Error.
    void refresh();
    void forget();

private:
    using Clock = std::chrono::steady_clock;

    struct Known {
        Clock::time_point looked_up;
        std::shared_ptr<const Person> person;
        bool queued = false;
    };

    std::mutex mutex_;
    std::map<Uid, Known> known_;
    // The users whom `catch_up` has yet to look up.
    std::deque<Uid> outdated_;
    // Null where Slurm has no accounting, and until that has been read.
    std::shared_ptr<const slurm::AccountingUsers> accounting_;
    std::optional<Clock::time_point> accounting_read_;
};

} // namespace gpuresv
