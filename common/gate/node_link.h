// How the nodes learn of a job's grant. None of it is trusted: a node reads the grant itself from slurmctld.
#pragma once

#include "common/base/time.h"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpuresv {

// After this long without an answer, a node asks slurmctld anyway.
inline constexpr Duration longest_silence = 60s;

// A datagram between a job's node and the daemon. It is a hint to ask slurmctld again, so that a node need not poll.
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

// Says which record's grant each component of a job follows, so that the nodes need ask slurmctld about no other job.
// The job_submit plugin puts this text into the environment of a job that it lets start. `components` are the job's
// records, each with whether it is gated. One that is not gated follows the first that is.
std::string followed_text(const std::vector<std::pair<std::uint32_t, bool>>& components);

// Nothing if the text is not about that record.
std::optional<std::uint32_t> followed_by(std::uint32_t record, std::string_view text);

} // namespace gpuresv
