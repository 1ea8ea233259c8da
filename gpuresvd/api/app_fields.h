// The fields of a request or an answer in the reservation-app protocol. Unknown ones are ignored, as that protocol
// expects.
#pragma once

#include "common/base/json.h"
#include "common/base/text.h"
#include "common/base/zone.h"

namespace gpuresv {

// Each throws a `malformed` Refusal that names the field if it is wrong or, but for `flag`, `optional_text` and
// `free_text`, absent. Null counts as absent.
class AppFields {
public:
    explicit AppFields(Json values) : values_(std::move(values)) {}

    bool has(const char* key) const { return !values_[key].is_null(); }
    bool flag(const char* key) const;
    std::int64_t number(const char* key, std::int64_t least = 0, std::int64_t most = INT64_MAX) const;
    int gpus(const char* key) const;
    std::string text(const char* key, std::size_t longest = 256) const;
    // "" if it is absent.
    std::string optional_text(const char* key, std::size_t longest) const;
    // Whatever is there, made printable and cut to a length that suits a message.
    std::string free_text(const char* key) const;
    std::string choice(const char* key, const Names& choices) const;
    Time time(const char* key) const;
    cctz::civil_day day(const char* key) const;
    std::vector<AppFields> list(const char* key) const;
    AppFields object(const char* key) const;

private:
    std::string scalar(const char* key) const;
    [[noreturn]] void refuse(const char* key, const std::string& expected) const;

    Json values_;
};

} // namespace gpuresv
