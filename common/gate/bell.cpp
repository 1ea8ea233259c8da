#include "common/gate/bell.h"

#include "common/base/text.h"

#include <array>
#include <cstdio>

namespace gpuresv {

std::string Ring::text() const {
    std::array<char, 48> text{};
    std::snprintf(text.data(), text.size(), "gpuresv1 %c %010u %010d", static_cast<char>(kind), record, serial);
    return text.data();
}

std::optional<Ring> Ring::parse(std::string_view text) {
    const auto parts = split(text, ' ');
    if (parts.size() != 4)
        return std::nullopt;
    const Ring ring{static_cast<Kind>(parts[1].front()), parse_number<std::uint32_t>(parts[2]).value_or(0),
                    parse_number<int>(parts[3]).value_or(0)};
    return ring.text() == text ? std::optional(ring) : std::nullopt;
}

} // namespace gpuresv
