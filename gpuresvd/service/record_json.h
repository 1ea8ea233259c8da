// The ledger's records as the HTTP interface and notify_command show them.
#pragma once

#include "common/base/json.h"
#include "common/policy/workspace_rules.h"

#include <functional>

namespace gpuresv {

// RFC 3339 in UTC; null for nothing, or for `never`.
Json time_json(std::optional<Time> time);
Json su_json(std::optional<Su> amount);
Json text_or_null(const std::string& text);

Json array_of(const auto& items, const auto& to_json) {
    auto array = Json::array();
    for (const auto& item : items)
        array.push(std::invoke(to_json, item));
    return array;
}

Json reservation_json(const Reservation& reservation, Access access, Time now);
Json entry_json(const Entry& entry, Su amount);
Json event_json(const Event& event);

} // namespace gpuresv
