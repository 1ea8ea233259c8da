// Random tokens, and the hashes by which they are recognised.
#pragma once

#include <string>
#include <string_view>

namespace gpuresv {

// In hexadecimal.
std::string sha256(std::string_view bytes);

// 256 random bits, in hexadecimal.
std::string new_secret();

} // namespace gpuresv
