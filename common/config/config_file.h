// Reads gpuresv.toml.
#pragma once

#include "common/config/config.h"

namespace gpuresv {

// Throws std::runtime_error that begins with `path` and the line.
Config parse_config(std::string_view text, const std::string& path);

// The defaults if there is no such file.
Config load_config(const std::string& path);
// Only that key, whatever is wrong with the others.
Mode load_mode(const std::string& path);

} // namespace gpuresv
