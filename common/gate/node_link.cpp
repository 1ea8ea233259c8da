#include "common/gate/node_link.h"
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

std::string followed_text(const std::vector<std::pair<std::uint32_t, bool>>& components) {
    const auto first = std::find_if(components.begin(), components.end(), [](const auto& one) { return one.second; });
    Names pairs;
    for (const auto& [record, gated] : components)
        if (first != components.end())
            pairs.push_back(std::to_string(record) + ':' + std::to_string(gated ? record : first->first));
    return join(pairs, ",");
}

std::optional<std::uint32_t> followed_by(std::uint32_t record, std::string_view text) {
    for (const auto& pair : split(text, ','))
        if (const auto [own, followed] = cut(pair, ':'); parse_number<std::uint32_t>(own) == record)
            return parse_number<std::uint32_t>(followed);
    return std::nullopt;
}

} // namespace gpuresv
