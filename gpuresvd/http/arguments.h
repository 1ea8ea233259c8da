// The arguments of a call, from its query or JSON body. Errors name the argument as the command's option.
#pragma once

#include "common/base/json.h"
#include "common/base/text.h"
#include "common/base/zone.h"

namespace gpuresv {

class Arguments {
public:
    // Refuses any that is not in `known`.
    Arguments(Json values, const Names& known);

    bool has(const char* key) const { return !values_[key].is_null(); }
    void require(const char* key) const;

    // Each gives "", false, 0 or nothing for one that is absent. Numbers may be given as text.
    std::string text(const char* key) const;
    Names texts(const char* key) const;
    bool flag(const char* key) const;
    int count(const char* key) const;
    std::optional<std::int64_t> number(const char* key) const;
    // In SU.
    std::optional<double> amount(const char* key) const;
    Duration duration(const char* key) const;
    std::int64_t memory(const char* key) const;
    std::optional<Time> time(const char* key, const Zone& zone, Time now) const;
    // Whether a time is counted from the present, as 'now+2hours' and 'asap' are.
    bool moves_with_clock(const char* key) const;
    std::vector<cctz::civil_day> days(const char* key, const Zone& zone, Time now) const;

private:
    Json values_;
};

// Refuses an empty one with both its times, since '17:00' or 'monday' may not have been read as it was meant.
void require_in_order(Interval span, const Zone& zone);

} // namespace gpuresv
