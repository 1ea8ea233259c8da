// Which grant a step follows. The job_submit plugin puts this into the environment of a job that it lets start, so that
// the nodes need ask slurmctld about no other job. It grants nothing: they read the grant from slurmctld.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpuresv {

// For the job's records, each with whether it is gated. One that is not follows the first that is.
std::string followed_text(const std::vector<std::pair<std::uint32_t, bool>>& components);

// Nothing if the text is not about that record.
std::optional<std::uint32_t> followed_by(std::uint32_t record, std::string_view text);

} // namespace gpuresv
