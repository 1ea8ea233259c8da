// Refuses a text that would overflow toml++'s stack or keep it busy for long, before toml++ sees it.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace gpuresv {

inline constexpr std::size_t longest_toml = 8 << 20;

// Throws std::runtime_error that begins with `path`.
void require_within_limits(std::string_view text, const std::string& path);

} // namespace gpuresv
