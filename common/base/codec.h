// Turns records into JSON and back. A record lists its members once, in a static `fields` function.
//
// Members that are zero or empty are left out, and absent ones read as zero or empty, so stored data stays
// readable when a member is added. Enumerations are stored by number: add to their end only.
#pragma once

#include "common/base/json.h"
#include "common/base/refusal.h"

#include <optional>
#include <type_traits>

namespace gpuresv {

template <class T> inline constexpr bool is_optional = false;
template <class T> inline constexpr bool is_optional<std::optional<T>> = true;
template <class T> inline constexpr bool is_vector = false;
template <class T> inline constexpr bool is_vector<std::vector<T>> = true;
template <class T>
concept Record = std::is_class_v<T> && std::is_aggregate_v<T>;

template <class T> bool is_blank(const T& value) {
    if constexpr (Record<T>)
        return false;
    else if constexpr (is_optional<T>)
        return !value;
    else if constexpr (is_vector<T>)
        return value.empty();
    else
        return value == T{};
}

template <class T> Json encode(const T& value) {
    if constexpr (Record<T>) {
        auto object = Json::object();
        T::fields(value, [&](const char* key, const auto& member) {
            if (!is_blank(member))
                object.set(key, encode(member));
        });
        return object;
    } else if constexpr (is_vector<T>) {
        auto array = Json::array();
        for (const auto& item : value)
            array.push(encode(item));
        return array;
    } else if constexpr (is_optional<T>) {
        return value ? encode(*value) : Json();
    } else if constexpr (std::is_same_v<T, Time>) {
        return to_unix(value);
    } else if constexpr (std::is_same_v<T, Duration>) {
        return value.count();
    } else if constexpr (std::is_enum_v<T>) {
        return static_cast<std::int64_t>(value);
    } else {
        return value;
    }
}

template <class T> T decode(const Json& json) {
    if (json.is_null())
        return T{};
    if constexpr (Record<T>) {
        T record{};
        T::fields(record, [&]<class Member>(const char* key, Member& member) { member = decode<Member>(json[key]); });
        return record;
    } else if constexpr (is_vector<T>) {
        T items;
        for (const auto& item : json.items())
            items.push_back(decode<typename T::value_type>(item));
        return items;
    } else if constexpr (is_optional<T>) {
        return decode<typename T::value_type>(json);
    } else if constexpr (std::is_same_v<T, Time>) {
        return from_unix(json.integer());
    } else if constexpr (std::is_same_v<T, Duration>) {
        return Duration{json.integer()};
    } else if constexpr (std::is_enum_v<T>) {
        return T{decode<std::underlying_type_t<T>>(json)};
    } else if constexpr (std::is_same_v<T, bool>) {
        return json.boolean();
    } else if constexpr (std::is_same_v<T, std::uint64_t>) {
        // JSON's integers are signed here, so the upper half of these is stored as negative numbers.
        return static_cast<T>(json.integer());
    } else if constexpr (std::is_integral_v<T>) {
        if (!std::in_range<T>(json.integer()))
            throw malformed(json.dump() + " is out of range.");
        return static_cast<T>(json.integer());
    } else {
        return json.text();
    }
}

} // namespace gpuresv
