// Prints the daemon's answers for people. All text from elsewhere passes through here, and is made printable.
#pragma once

#include "cli/commands.h"

namespace gpuresv {

enum class Tone { plain, heading, good, warning, bad };

// Only at a terminal, and not under NO_COLOR.
std::string coloured(const std::string& text, Tone tone);

// Prints the answer if --json was given, and says whether it was.
bool printed_as_json(const Invocation& invocation, const Json& answer);

// Any value as a person reads it; "-" for null.
std::string plain(const Json& value);
Time time_of(const Json& value);
std::string local_time(const Invocation& invocation, const Json& value);
// From an object's "start" to its "end".
std::string local_span(const Invocation& invocation, const Json& object);
std::string su(const Json& amount);

struct Column {
    std::string heading;
    // The member to show, which is taken for a time if `is_time`.
    std::string key;
    bool is_time = false;
};
void print_table(const Invocation& invocation, const std::vector<Column>& columns, const std::vector<Json>& rows);

// exports.cpp has the formats that calendars and spreadsheets read. This is RFC 5545, with an event for each booking.
std::string icalendar(const std::vector<Json>& reservations, Time now);

// RFC 4180, with a line of the keys first.
std::string csv(const std::vector<std::string>& keys, const std::vector<Json>& rows);

} // namespace gpuresv
