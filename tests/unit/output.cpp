// Text that leaves gpuresv for Slurm's columns, spreadsheets and calendars.
#include "cli/output.h"
#include "common/model/reason.h"
#include "tests/unit/harness.h"

namespace gpuresv::test {
namespace {

PROPERTY(a_reason_fits_its_column, 200) {
    const auto code = static_cast<Code>(pick(0, static_cast<int>(Code::NoShow)));
    const auto summary = text_from({"|", "\n", "\x1b", "\x7f", "é", "\xff", " ", "twenty letters of it"}, 40);
    const auto column = Reason{code, summary, "5 SU left"}.column();
    trying(column);
    EXPECT(column.size() <= 120);
    EXPECT(std::all_of(column.begin(), column.end(), [](char byte) { return byte >= ' ' && byte <= '~'; }));
    EXPECT(!contains(column, '|') && column.find("SU") == std::string::npos);
    EXPECT_EQ(code_named(cut(column, ':').first), code);
}

TEST(a_reason_is_cut_only_when_it_is_too_long) {
    const auto column = [](std::size_t length) { return Reason{Code::NoShow, std::string(length, 'x')}.column(); };
    EXPECT_EQ(column(112), "NoShow: " + std::string(112, 'x'));
    EXPECT_EQ(column(113), "NoShow: " + std::string(109, 'x') + "...");
}

TEST(csv_quotes_cells_and_disarms_formulas) {
    const std::vector<std::pair<Json, std::string>> rows{
        {"rené", "rené"},   {"a,b", R"("a,b")"},    {R"(6" pipe)", R"("6"" pipe")"},
        {"=1+1", "'=1+1"},  {"@a,b", R"("'@a,b")"}, {"\t=1", "?=1"},
        {"a\r\nb", "a??b"}, {-2.5, "-2.5"},         {Json(), ""}};
    for (const auto& [value, cell] : rows)
        EXPECT_EQ(csv({"user", "gpus"}, {Json::object({{"user", value}, {"gpus", 2}})}),
                  "user,gpus\r\n" + cell + ",2\r\n");
}

Json booking_named(const std::string& name) {
    return Json::object({{"id", 12},
                         {"kind", "booking"},
                         {"name", name},
                         {"user", "alice"},
                         {"workspace", "lab"},
                         {"class", "medium"},
                         {"gpus", 2},
                         {"start", "2027-01-05T09:00:00Z"},
                         {"end", "2027-01-05T17:00:00Z"}});
}

TEST(icalendar_has_an_event_for_each_booking_alone) {
    const auto lease = booking_named("x").set("kind", "lease");
    const auto standing = booking_named("x").set("end", {});
    EXPECT_EQ(icalendar({lease, booking_named("a,b;c\\d\nEND:VEVENT"), standing}, Time{}),
              "BEGIN:VCALENDAR\r\nVERSION:2.0\r\nPRODID:-//gpuresv//gpuresv//EN\r\nBEGIN:VEVENT\r\n"
              "UID:booking-12@gpuresv\r\nDTSTAMP:19700101T000000Z\r\nDTSTART:20270105T090000Z\r\n"
              "DTEND:20270105T170000Z\r\nSUMMARY:a\\,b\\;c\\\\d?END:VEVENT: 2 medium GPUs\r\n"
              "DESCRIPTION:Booking 12 of alice in workspace lab\r\nSTATUS:CONFIRMED\r\nEND:VEVENT\r\n"
              "END:VCALENDAR\r\n");
    EXPECT_HAS(icalendar({booking_named("x").set("cancelled_at", "2027-01-04T09:00:00Z")}, Time{}), "STATUS:CANCELLED");
}

PROPERTY(icalendar_folds_long_lines_between_characters, 100) {
    const auto name = text_from({"x", " ", "é", "語", "🙂"}, 100);
    std::string unfolded;
    for (auto line : split(icalendar({booking_named(name)}, Time{}), '\n')) {
        EXPECT(line.ends_with('\r'));
        line.pop_back();
        EXPECT(line.size() <= 75);
        // Json keeps only whole UTF-8 as it is.
        EXPECT_EQ(Json(line).text(), line);
        unfolded += line.starts_with(' ') ? line.substr(1) : '\n' + line;
    }
    EXPECT_HAS(unfolded, "\nSUMMARY:" + name + ": 2 medium GPUs\n");
}

} // namespace
} // namespace gpuresv::test
