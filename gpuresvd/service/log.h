// Lines on standard error, without time stamps: the service manager adds those.
#pragma once

#include "common/base/text.h"

#include <cstdio>

namespace gpuresv {

inline void log(std::string_view line) { std::fputs((printable(line) + '\n').c_str(), stderr); }

} // namespace gpuresv
