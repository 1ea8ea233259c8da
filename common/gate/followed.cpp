#include "common/gate/followed.h"

#include "common/base/text.h"

namespace gpuresv {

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
