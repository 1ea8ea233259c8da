#include "common/base/ids.h"

#include "common/base/text.h"

namespace gpuresv {

std::string JobId::text() const { return std::to_string(number) + (task ? '_' + std::to_string(*task) : ""); }

std::optional<JobId> JobId::parse(std::string_view text) {
    const auto [head, tail] = cut(text, '_');
    const auto number = parse_number<std::uint32_t>(head);
    const auto task = parse_number<std::uint32_t>(tail);
    if (!number || (head.size() < text.size() && !task))
        return std::nullopt;
    return JobId{*number, task};
}

} // namespace gpuresv
