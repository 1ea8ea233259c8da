// Reads gpuresv.toml.
#pragma once

#include "common/config/ports.h"
#include "common/model/config.h"

namespace gpuresv {

// Nothing if there is no such file. Of one that is too large it reads only enough for `parse_config` to refuse it.
std::optional<std::string> read_config_file(const std::string& path);

// Throws std::runtime_error that begins with `path` and the line. No port of the result is among the `taken`.
Config parse_config(std::string_view text, const std::string& path, const TakenPorts& taken = {});

// The defaults if there is no such file.
Config load_config(const std::string& path, const TakenPorts& taken);
// Only that key, whatever is wrong with the others.
Mode load_mode(const std::string& path);

} // namespace gpuresv
