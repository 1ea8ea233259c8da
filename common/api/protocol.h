// What the daemon and the command agree on over HTTP.
#pragma once

#include "common/base/ids.h"
#include "common/base/json.h"
#include "common/base/refusal.h"

#include <string>
#include <string_view>

namespace gpuresv {

// Random tokens, and the hashes by which they are recognised.
// In hexadecimal.
std::string sha256(std::string_view bytes);

// 256 random bits, in hexadecimal.
std::string new_secret();

inline constexpr std::string_view api_root = "/api/v1/";
inline constexpr auto timezone_header = "Gpuresv-Timezone";
inline constexpr auto mode_header = "Gpuresv-Mode";
inline constexpr std::string_view munge_scheme = "MUNGE ";

Refusal unauthenticated(const std::string& detail);

int http_status(Refusal::Kind kind);
Json refusal_json(const Refusal& refusal);
Refusal refusal_from(long status, const Json& body);

// An argument may come as text or as a number or truth value, and means the same.
std::string argument_text(const Json& value);

// Stands for one request, so that a credential made for it serves no other.
std::string request_digest(std::string_view method, std::string_view target, std::string_view body);

// Both throw a Refusal.
std::string make_credential(const std::string& digest);

struct Credential {
    Uid user;
    std::string digest;
};
// MUNGE refuses one that is forged, expired or has been used.
Credential read_credential(const std::string& text);

} // namespace gpuresv
