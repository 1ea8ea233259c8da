// Reads the JSON of the reservation-app protocol. What is malformed throws a Refusal that names the field.
#pragma once

#include "common/app/state.h"
#include "common/base/json.h"
#include "gpuresvd/service/people.h"

namespace gpuresv::app {

// The fields of a request or an answer. A wrong or absent one throws, but `flag`, `optional_text` and `free_text`
// accept an absent one. Null counts as absent. Unknown fields are ignored, as the protocol expects.
class Fields {
public:
    explicit Fields(Json values) : values_(std::move(values)) {}

    bool has(const char* key) const { return !values_[key].is_null(); }
    bool flag(const char* key) const;
    std::int64_t number(const char* key, std::int64_t least = 0, std::int64_t most = INT64_MAX) const;
    int gpus(const char* key) const;
    std::string text(const char* key, std::size_t longest = 256) const;
    // "" if it is absent.
    std::string optional_text(const char* key, std::size_t longest) const;
    // Returns whatever is there, made printable and cut to a length that suits a message.
    std::string free_text(const char* key) const;
    std::string choice(const char* key, const Names& choices) const;
    Time time(const char* key) const;
    cctz::civil_day day(const char* key) const;
    std::vector<Fields> list(const char* key) const;
    Fields object(const char* key) const;

private:
    std::string scalar(const char* key) const;
    [[noreturn]] void refuse(const char* key, const std::string& expected) const;

    Json values_;
};

// By the app's id.
using ClassLabels = std::map<std::int64_t, std::string>;

// The notes of a lease say whose it is, to people and to a daemon that has lost track of it.
std::string notes_for(const JobId& job);

Su cost_in(const Fields& row);

// The payer's uid is left unset. The class is "" if the app gives it no label. If the row's user or group is null, the
// name in `otherwise` stands in.
Row read_row(const Fields& row, const ClassLabels& labels, const Payer& otherwise);

// Keeps the rows that concern this cluster. It looks users up, so nothing may be locked meanwhile.
Listing read_listing(const std::vector<Fields>& rows, const ClassLabels& labels, const std::string& default_workspace,
                     People& people);

} // namespace gpuresv::app
