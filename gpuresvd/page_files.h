// The files of gpuresvd/web, which the build puts into the daemon.
#pragma once

#include <map>
#include <string_view>

namespace gpuresv {

// By name.
const std::map<std::string_view, std::string_view>& page_files();

} // namespace gpuresv
