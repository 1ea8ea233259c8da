// The datagrams between a job's nodes and the daemon. They carry nothing to trust, only the hint to ask slurmctld
// again, so that a node need not poll it.
#pragma once

#include "common/base/time.h"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace gpuresv {

// After this long without an answer, a node asks slurmctld anyway.
inline constexpr Duration longest_silence = 60s;

struct NodeNotification {
    enum class Kind : char {
        // A node says which grant it knows. The daemon answers at once, and for a while again at every change.
        watching = 'w',
        // A node says that a step has ended, and perhaps its job.
        ended = 'e',
        // The daemon says which grant is current.
        current = 'c',
    };

    Kind kind;
    std::uint32_t record = 0;
    int serial = 0;

    // The text always has the same length, so that an answer is never larger than its question.
    std::string text() const;
    static std::optional<NodeNotification> parse(std::string_view text);
};

} // namespace gpuresv
