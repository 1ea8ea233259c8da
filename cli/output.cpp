#include "cli/output.h"

#include "common/model/su.h"

#include <array>
#include <fmt/core.h>
#include <unistd.h>

namespace gpuresv {
namespace {

// In characters, not in bytes of UTF-8.
std::size_t width_of(const std::string& text) {
    return static_cast<std::size_t>(
        std::count_if(text.begin(), text.end(), [](unsigned char byte) { return (byte & 0xc0U) != 0x80; }));
}

Tone tone_of(const std::string& cell) {
    return cell == "open"                                                        ? Tone::good
           : contains(Names{"degraded", "no_show", "conflict", "stopped"}, cell) ? Tone::warning
                                                                                 : Tone::plain;
}

} // namespace

std::string coloured(const std::string& text, Tone tone) {
    static const bool wanted = isatty(STDOUT_FILENO) != 0 && text_of(std::getenv("NO_COLOR")).empty() &&
                               text_of(std::getenv("TERM")) != "dumb";
    constexpr std::array codes{"", "1", "32", "33", "31"};
    return wanted && tone != Tone::plain
               ? fmt::format("\x1b[{}m{}\x1b[0m", codes.at(static_cast<std::size_t>(tone)), text)
               : text;
}

bool printed_as_json(const Invocation& invocation, const Json& answer) {
    if (invocation.json)
        fmt::print("{}\n", answer.pretty());
    return invocation.json;
}

std::string plain(const Json& value) {
    if (value.is_array()) {
        Names items;
        for (const auto& item : value.items())
            items.push_back(plain(item));
        return items.empty() ? "-" : join(items);
    }
    if (value.is_null() || value.is_text())
        return value.is_null() ? "-" : printable(value.text());
    const auto text = value.dump();
    if (text == "true" || text == "false")
        return text == "true" ? "yes" : "no";
    return std::string(cut(su(value), ' ').first);
}

Time time_of(const Json& value) {
    if (const auto time = value.is_null() ? never : from_utc_text(value.text()))
        return *time;
    throw malformed("Expected a time, not " + quote(value.text()) + '.');
}

std::string local_time(const Invocation& invocation, const Json& value) {
    return value.is_null() ? "-" : invocation.client.zone().text(time_of(value));
}

std::string local_span(const Invocation& invocation, const Json& object) {
    return invocation.client.zone().text(Interval{time_of(object["start"]), time_of(object["end"])});
}

std::string su(const Json& amount) { return amount.is_null() ? "-" : su_text(to_su(amount.number())); }

void print_table(const Invocation& invocation, const std::vector<Column>& columns, const std::vector<Json>& rows) {
    std::vector<Names> lines(rows.size() + 1);
    std::vector<std::size_t> widths;
    for (const auto& column : columns) {
        lines.front().push_back(column.heading);
        for (std::size_t row = 0; row < rows.size(); ++row)
            lines[row + 1].push_back(column.is_time ? local_time(invocation, rows[row][column.key])
                                                    : plain(rows[row][column.key]));
        widths.push_back(0);
        for (const auto& line : lines)
            widths.back() = std::max(widths.back(), width_of(line.back()));
    }
    for (const auto& line : lines) {
        std::string text;
        for (std::size_t column = 0; column < line.size(); ++column) {
            text += coloured(line[column], &line == lines.data() ? Tone::heading : tone_of(line[column]));
            text.append(column + 1 < line.size() ? widths[column] + 2 - width_of(line[column]) : 0, ' ');
        }
        fmt::print("{}\n", text);
    }
}

} // namespace gpuresv
