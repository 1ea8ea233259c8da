// A JSON value that owns its jansson handle. Copies share the value.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

struct json_t;

namespace gpuresv {

// Parsing and reading a value as the wrong type throw a `malformed` Refusal.
class Json {
public:
    Json() = default;
    Json(bool value);
    Json(double value);
    Json(std::string_view value);
    Json(const std::string& value) : Json(std::string_view(value)) {}
    Json(const char* value) : Json(std::string_view(value)) {}
    Json(std::integral auto value) : Json(from_integer(static_cast<std::int64_t>(value))) {}

    Json(const Json& other);
    Json(Json&& other) noexcept : value_(std::exchange(other.value_, nullptr)) {}
    Json& operator=(Json other) noexcept;
    ~Json();

    static Json object(std::initializer_list<std::pair<const char*, Json>> members = {});
    static Json array();
    static Json parse(std::string_view text);
    // Parses the value that `text` begins with, and drops it from `text`.
    static Json parse_front(std::string_view& text);

    Json& set(std::string_view key, const Json& value);
    Json& push(const Json& value);

    bool is_null() const;
    bool is_text() const;
    bool is_array() const;
    bool is_object() const;
    bool boolean() const;
    std::int64_t integer() const;
    double number() const;
    std::string text() const;
    std::vector<Json> items() const;
    std::vector<std::string> keys() const;
    // Null if there is no such member.
    Json operator[](std::string_view key) const;

    std::string dump() const;
    std::string pretty() const;

private:
    static Json adopt(json_t* value);
    static Json from_integer(std::int64_t value);
    json_t* handle() const;
    void expect(bool holds, const char* what) const;
    std::string dump(std::size_t flags) const;

    json_t* value_ = nullptr;
};

} // namespace gpuresv
