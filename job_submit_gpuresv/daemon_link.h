// What the plugin knows of the daemon. Nothing here waits for it.
#pragma once

#include "common/base/files.h"
#include "common/gate/submission.h"
#include "common/model/assessment.h"

#include <sys/stat.h>

namespace gpuresv {

class DaemonLink {
public:
    // Only for the hooks, which take turns.
    static DaemonLink& instance();

    // The snapshot's file is looked at once in a hook.
    void begin_hook() { snapshot_is_current_ = false; }

    // The last that the daemon wrote, however long ago. Null if there is none that can be read.
    const Snapshot* snapshot();
    const Cluster* cluster();
    // Returns `check(snapshot, bookings)`. If the file of bookings that it needs is damaged, it gets no snapshot.
    auto consult(const Snapshot* known, const auto& check) const {
        try {
            return check(known, bookings());
        } catch (const DamagedFile&) {
            return check(nullptr, bookings());
        }
    }

    // The daemon's while it is at work, and otherwise the one in which it would start.
    Mode mode();

    // Asks for a pass over a job that is being changed. Returns whether the daemon is there and has lately been at
    // work.
    bool wake_for(Uid user);
    // The same for a new job, which is hurried if it has an open booking.
    bool wake_for(Uid user, const std::string& account);

    // Sends the answer to an `assess` order. It is lost if the daemon has no room for it, which then asks again.
    void answer(const std::vector<Assessment>& assessments) const;

private:
    struct DamagedFile {};

    DaemonLink();
    bool send(const std::string& wake_up);
    BookingSource bookings() const;
    std::optional<Mode> configured_mode();

    StateFolder folder_;
    Descriptor socket_;
    std::string last_wake_up_;
    std::optional<Snapshot> snapshot_;
    bool snapshot_is_current_ = false;
    struct stat loaded_ {};
    std::string config_path_;
    std::optional<Mode> configured_mode_ = Mode::enforce;
    struct stat configured_ {};
};

} // namespace gpuresv
