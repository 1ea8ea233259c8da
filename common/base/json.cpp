#include "common/base/json.h"

#include "common/base/refusal.h"
#include "common/base/text.h"

#include <jansson.h>
#include <memory>

namespace gpuresv {

Json Json::adopt(json_t* value) {
    Json json;
    json.value_ = value;
    return json;
}

Json Json::from_integer(std::int64_t value) { return adopt(json_integer(value)); }
Json::Json(bool value) : value_(json_boolean(value)) {}
Json::Json(double value) : value_(json_real(value)) {}

Json::Json(std::string_view value) : value_(json_stringn(value.empty() ? "" : value.data(), value.size())) {
    if (value_)
        return;
    // Slurm passes on any bytes, and JSON holds only UTF-8.
    std::string ascii(value);
    std::replace_if(
        ascii.begin(), ascii.end(), [](unsigned char byte) { return byte > 0x7f; }, '?');
    value_ = json_stringn(ascii.data(), ascii.size());
}

Json::Json(const Json& other) : value_(json_incref(other.value_)) {}
Json::~Json() { json_decref(value_); }

Json& Json::operator=(Json other) noexcept {
    std::swap(value_, other.value_);
    return *this;
}

Json Json::object(std::initializer_list<std::pair<const char*, Json>> members) {
    auto json = adopt(json_object());
    for (const auto& [key, value] : members)
        json.set(key, value);
    return json;
}

Json Json::array() { return adopt(json_array()); }

Json Json::parse(std::string_view text) {
    auto json = parse_front(text);
    if (!trim(text).empty())
        throw malformed("Not JSON: " + quote(text) + " follows the value.");
    return json;
}

Json Json::parse_front(std::string_view& text) {
    json_error_t error;
    auto json = adopt(json_loadb(text.data(), text.size(), JSON_DISABLE_EOF_CHECK, &error));
    if (!json.value_)
        throw malformed("Not JSON: " + printable(error.text) + '.');
    text.remove_prefix(static_cast<std::size_t>(error.position));
    return json;
}

json_t* Json::handle() const { return value_ ? value_ : json_null(); }

Json& Json::set(std::string_view key, const Json& value) {
    json_object_setn(value_, key.data(), key.size(), value.handle());
    return *this;
}

Json& Json::push(const Json& value) {
    json_array_append(value_, value.handle());
    return *this;
}

bool Json::is_null() const { return json_is_null(handle()); }
bool Json::is_text() const { return json_is_string(value_); }
bool Json::is_array() const { return json_is_array(value_); }
bool Json::is_object() const { return json_is_object(value_); }

void Json::expect(bool holds, const char* what) const {
    if (!holds)
        throw malformed("Expected " + std::string(what) + ", not " + quote(dump()) + '.');
}

bool Json::boolean() const {
    expect(json_is_boolean(value_), "true or false");
    return json_is_true(value_);
}

std::int64_t Json::integer() const {
    expect(json_is_integer(value_), "a whole number");
    return json_integer_value(value_);
}

double Json::number() const {
    expect(json_is_number(value_), "a number");
    return json_number_value(value_);
}

std::string Json::text() const {
    expect(is_text(), "a string");
    return {json_string_value(value_), json_string_length(value_)};
}

std::vector<Json> Json::items() const {
    expect(is_array(), "an array");
    std::vector<Json> items;
    for (std::size_t index = 0; index < json_array_size(value_); ++index)
        items.push_back(adopt(json_incref(json_array_get(value_, index))));
    return items;
}

std::vector<std::string> Json::keys() const {
    expect(is_object(), "an object");
    std::vector<std::string> keys;
    for (void* member = json_object_iter(value_); member; member = json_object_iter_next(value_, member))
        keys.emplace_back(json_object_iter_key(member));
    return keys;
}

// Not json_object_get: json-c, which Slurm may have loaded first, has a function of that name.
Json Json::operator[](std::string_view key) const {
    expect(is_object(), "an object");
    return adopt(json_incref(json_object_getn(value_, key.data(), key.size())));
}

std::string Json::dump(std::size_t flags) const {
    const std::unique_ptr<char, decltype(&free)> text(
        json_dumps(handle(), flags | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15)), free);
    if (!text)
        throw std::bad_alloc();
    return text.get();
}

std::string Json::dump() const { return dump(JSON_COMPACT); }
std::string Json::pretty() const { return dump(JSON_INDENT(2)); }

} // namespace gpuresv
