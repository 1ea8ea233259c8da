// A request that gpuresv will not carry out, and why.
#pragma once

#include "common/base/time.h"

#include <optional>
#include <stdexcept>
#include <string>

namespace gpuresv {

struct Refusal : std::runtime_error {
    enum class Kind { malformed, unauthenticated, forbidden, not_found, denied, too_large, too_fast, unavailable };

    Refusal(Kind kind, std::string code, const std::string& detail, bool retryable = false,
            std::optional<Time> not_before = {})
        : std::runtime_error(detail), kind(kind), code(std::move(code)), retryable(retryable), not_before(not_before) {}

    Kind kind;
    std::string code;
    bool retryable;
    std::optional<Time> not_before;
};

inline Refusal malformed(const std::string& detail) { return {Refusal::Kind::malformed, "malformed", detail}; }
inline Refusal forbidden(const std::string& detail) { return {Refusal::Kind::forbidden, "forbidden", detail}; }
inline Refusal not_found(const std::string& detail) { return {Refusal::Kind::not_found, "not_found", detail}; }

inline Refusal unavailable(const std::string& detail) {
    return {Refusal::Kind::unavailable, "ServiceUnavailable", detail, true};
}

// Asking again will not help.
inline Refusal denied(std::string code, const std::string& detail) {
    return {Refusal::Kind::denied, std::move(code), detail};
}

// Asking again may help, from `not_before` on if that is known.
inline Refusal denied_for_now(std::string code, const std::string& detail, std::optional<Time> not_before = {}) {
    return {Refusal::Kind::denied, std::move(code), detail, true, not_before};
}

} // namespace gpuresv
