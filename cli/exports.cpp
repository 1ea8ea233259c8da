#include "cli/output.h"

#include "common/model/resources.h"

#include <fmt/core.h>

namespace gpuresv {
namespace {

constexpr std::size_t longest_line = 74;

std::string calendar_text(const std::string& text) {
    std::string escaped;
    for (const char letter : printable(text))
        escaped.append(letter == '\\' || letter == ';' || letter == ',' ? "\\" : "") += letter;
    return escaped;
}

std::string calendar_time(std::string rfc3339) {
    std::erase_if(rfc3339, [](char letter) { return letter == '-' || letter == ':'; });
    return rfc3339;
}

// Folded, but never inside a character.
std::string calendar_line(std::string_view line) {
    std::string folded;
    while (line.size() > longest_line) {
        auto length = longest_line;
        while ((static_cast<unsigned char>(line[length]) & 0xc0U) == 0x80)
            --length;
        folded.append(line.substr(0, length)).append("\r\n ");
        line.remove_prefix(length);
    }
    return folded.append(line).append("\r\n");
}

std::string cell(const Json& value) {
    if (!value.is_text())
        return value.is_null() ? "" : value.dump();
    auto text = printable(value.text());
    // A spreadsheet would run it as a formula.
    if (text.find_first_of("=+-@") == 0)
        text.insert(0, "'");
    if (text.find_first_of(",\"") == std::string::npos)
        return text;
    std::string quoted = "\"";
    for (const char letter : text)
        quoted.append(letter == '"' ? 2 : 1, letter);
    return quoted + '"';
}

} // namespace

std::string icalendar(const std::vector<Json>& reservations, Time now) {
    Names lines{"BEGIN:VCALENDAR", "VERSION:2.0", "PRODID:-//gpuresv//gpuresv//EN"};
    for (const auto& booking : reservations) {
        if (booking["kind"].text() != "booking" || booking["end"].is_null())
            continue;
        const auto gpus = gpus_text(static_cast<int>(booking["gpus"].integer()), booking["class"].text());
        const auto id = booking["id"].integer();
        lines.insert(
            lines.end(),
            {"BEGIN:VEVENT", fmt::format("UID:booking-{}@gpuresv", id), "DTSTAMP:" + calendar_time(utc_text(now)),
             "DTSTART:" + calendar_time(booking["start"].text()), "DTEND:" + calendar_time(booking["end"].text()),
             "SUMMARY:" + calendar_text(booking["name"].is_null() ? gpus : booking["name"].text() + ": " + gpus),
             "DESCRIPTION:" + calendar_text(fmt::format("Booking {} of {} in workspace {}", id, booking["user"].text(),
                                                        booking["workspace"].text())),
             booking["cancelled_at"].is_null() ? "STATUS:CONFIRMED" : "STATUS:CANCELLED", "END:VEVENT"});
    }
    lines.emplace_back("END:VCALENDAR");
    std::string text;
    for (const auto& line : lines)
        text += calendar_line(line);
    return text;
}

std::string csv(const Names& keys, const std::vector<Json>& rows) {
    auto text = join(keys, ",") + "\r\n";
    for (const auto& row : rows) {
        Names cells;
        for (const auto& key : keys)
            cells.push_back(cell(row[key]));
        text += join(cells, ",") + "\r\n";
    }
    return text;
}

} // namespace gpuresv
