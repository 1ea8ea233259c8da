#include "common/gate/node_notification.h"

#include "common/base/text.h"

#include <array>
#include <cstdio>

namespace gpuresv {

std::string NodeNotification::text() const {
    std::array<char, 48> text{};
    std::snprintf(text.data(), text.size(), "gpuresv1 %c %010u %010d", static_cast<char>(kind), record, serial);
    return text.data();
}

std::optional<NodeNotification> NodeNotification::parse(std::string_view text) {
    const auto parts = split(text, ' ');
    if (parts.size() != 4)
        return std::nullopt;
    const NodeNotification parsed{static_cast<Kind>(parts[1].front()),
                                  parse_number<std::uint32_t>(parts[2]).value_or(0),
                                  parse_number<int>(parts[3]).value_or(0)};
    return parsed.text() == text ? std::optional(parsed) : std::nullopt;
}

} // namespace gpuresv
