// Notices when the system's clock is set. A wrong time would end bookings and guarantees for good, so after a step the
// clock is doubted for as long as the step was long.
#pragma once

#include "common/base/time.h"

#include <optional>

namespace gpuresv {

// Cannot be set, and goes on while the host is suspended.
Duration time_since_boot();

class ClockWatch {
public:
    // The clock is known to have shown `reached` already.
    explicit ClockWatch(Time reached) : reached_(reached) {}

    // Why `now` cannot be relied on, or "".
    std::string doubt(Time now, Duration since_boot);
    // Takes the clock for right, as it is at the next look.
    void trust();

private:
    Time reached_;
    // When the host booted, by the clock that is trusted and by the one that is doubted.
    std::optional<Time> booted_;
    std::optional<Time> doubted_;
    Duration stepped_at_{};
};

} // namespace gpuresv
