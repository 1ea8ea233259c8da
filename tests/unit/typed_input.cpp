// Times, durations and sizes as people type them.
#include "common/base/typed_input.h"
#include "tests/unit/harness.h"

namespace gpuresv::test {
namespace {

// Monday 2027-01-04 09:00 in Los Angeles.
constexpr Time typed_at = from_unix(1'799'082'000);

Time typed(const std::string& text) { return parse_time(text, Zone("America/Los_Angeles"), typed_at); }

TEST(reads_durations) {
    const std::vector<std::pair<std::string, Duration>> rows{
        {"90", 90min},      {"1:30", 90s},        {"2:30:00", 150min},   {"1-12", 36h},        {"1-0:30", 1470min},
        {"0-1:0:5", 3605s}, {"45s", 45s},         {"1h30m", 90min},      {"7d", 168h},         {"2w", 336h},
        {" 8H\r\n", 8h},    {"1.5 hours", 90min}, {"1 h 30 min", 90min}, {"2\u00a0days", 48h}, {"0", 0s}};
    for (const auto& [text, span] : rows) {
        trying(text);
        EXPECT_EQ(parse_duration(text), span);
    }
}

TEST(refuses_what_is_not_a_duration) {
    for (const std::string text : {"", "h", "-1h", "-5", "1h30", "30m1h", "1,5h", "1.5", "1..5h", "1:", "1::2",
                                   "1:2:3:4", "1-", "1e3s", "1 month", "99999999999999999999d", "4294967296"}) {
        trying(text);
        EXPECT_HAS(REFUSAL(parse_duration(text)).what(), quote(text));
    }
}

PROPERTY(a_duration_is_read_as_it_is_shown, 100) {
    const Duration span = 24h * pick(0, 400) + 1h * pick(0, 23) + 1min * pick(0, 59) + 1s * pick(0, 2);
    EXPECT_EQ(parse_duration(duration_text(span)), span);
    EXPECT_EQ(parse_duration(slurm_duration_text(span)), span);
}

TEST(reads_times) {
    const std::vector<std::pair<std::string, std::string>> rows{
        {"now", "2027-01-04T17:00:00Z"},
        {"now+90", "2027-01-04T17:01:30Z"},
        {"now+2hours", "2027-01-04T19:00:00Z"},
        {"NOW - 1 day", "2027-01-03T17:00:00Z"},
        {"tomorrow", "2027-01-05T08:00:00Z"},
        {"Tomorrow  09:00", "2027-01-05T17:00:00Z"},
        {"today at 4:30\u202fPM", "2027-01-05T00:30:00Z"},
        {"tomorrow 12am", "2027-01-05T08:00:00Z"},
        {"noon", "2027-01-04T20:00:00Z"},
        {"08:00", "2027-01-05T16:00:00Z"},
        {"monday 9am", "2027-01-11T17:00:00Z"},
        {"2027-01-05", "2027-01-05T08:00:00Z"},
        {"2027-1-5 9:00", "2027-01-05T17:00:00Z"},
        {"2027-01-05T09:00", "2027-01-05T17:00:00Z"},
        {"2027-07-05 09:00:07", "2027-07-05T16:00:07Z"},
        {"2027-01-05T09:00:00Z", "2027-01-05T09:00:00Z"},
        {"2027-01-05t09:00:00.250+05:30", "2027-01-05T03:30:00Z"},
        {"2027-01-05 09:00 UTC", "2027-01-05T09:00:00Z"},
        {"2027-11-07 01:30 PDT", "2027-11-07T08:30:00Z"},
        {"2027-11-07 01:30 PST", "2027-11-07T09:30:00Z"},
    };
    for (const auto& [text, utc] : rows) {
        trying(text);
        EXPECT_EQ(utc_text(typed(text)), utc);
    }
}

TEST(refuses_times_that_are_wrong_or_could_mean_two_things) {
    for (const std::string text :
         {"", "9", "01/02/2027", "05-01-27", "27-01-05 09:00", "2027-02-29", "2027-13-01", "2027-01-05 24:00",
          "2027-01-05 09:60", "13pm", "2027-01-05 09:00 CET", "now+", "now2h", "2027-07-05 09:00 PST", "9999-01-01"}) {
        trying(text);
        EXPECT_HAS(REFUSAL(typed(text)).what(), quote(text), "'2027-01-05 09:00'");
    }
}

TEST(a_time_that_dst_skips_or_repeats_is_refused_with_both_readings) {
    EXPECT_HAS(REFUSAL(typed("2027-03-14 02:30")).what(), "skips 2027-03-14 02:30", "2027-03-14T01:30:00-08:00",
               "2027-03-14T03:30:00-07:00");
    EXPECT_HAS(REFUSAL(typed("2027-11-07T01:30")).what(), "repeats 2027-11-07 01:30", "2027-11-07T01:30:00-07:00",
               "2027-11-07T01:30:00-08:00");
    EXPECT_EQ(typed("2027-11-07T01:30:00-08:00") - typed("2027-11-07T01:30:00-07:00"), 1h);
}

TEST(a_day_whose_midnight_is_skipped_begins_at_the_change) {
    const Zone zone("America/Sao_Paulo");
    EXPECT_EQ(zone.text(parse_time("2018-11-04", zone, typed_at)), "2018-11-04 01:00 -02");
}

// Every quarter of an hour on days when the clocks go back, one of them by only half an hour.
TEST(a_time_is_read_as_it_is_shown) {
    for (const auto& [name, day] : {std::pair{"America/Los_Angeles", "2027-11-06"},
                                    {"Europe/Dublin", "2027-10-30"},
                                    {"Australia/Lord_Howe", "2027-04-03"},
                                    {"Asia/Kathmandu", "2027-04-03"}}) {
        const Zone zone(name);
        const Time first = parse_time(day, zone, typed_at);
        for (Time time = first; time < first + 48h; time += 901s) {
            trying(zone.text(time));
            EXPECT_EQ(parse_time(zone.text(time), zone, typed_at), time);
            EXPECT_EQ(parse_time(utc_text(time), zone, typed_at), time);
        }
    }
}

TEST(a_span_names_the_zone_of_each_end_where_they_differ) {
    const Zone zone("America/Los_Angeles");
    EXPECT_EQ(zone.text({typed_at, typed_at + 8h}), "2027-01-04 09:00 to 17:00 PST");
    const Time night = typed("2027-03-14 01:00");
    EXPECT_EQ(zone.text({night, night + 1h}), "2027-03-14 01:00 PST to 2027-03-14 03:00 PDT");
}

TEST(reads_memory_sizes) {
    for (const auto& [text, megabytes] : {std::pair{"4000", 4000},
                                          {"4G", 4096},
                                          {"4 GB", 4096},
                                          {"1.5GiB", 1536},
                                          {"512m", 512},
                                          {"1T", 1 << 20},
                                          {"1025K", 2}}) {
        trying(text);
        EXPECT_EQ(parse_memory(text), megabytes);
    }
    for (const std::string text : {"", "G", "-4G", "4,5G", "4,000", "4X", "4 gigs", "99999999999T"})
        EXPECT_HAS(REFUSAL(parse_memory(text)).what(), quote(text));
}

PROPERTY(a_time_for_programs_reads_back_as_it_was, 100) {
    const Time time = from_unix(std::int64_t{pick(0, 2'000'000'000)} * 2);
    EXPECT_EQ(from_utc_text(utc_text(time)), std::optional(time));
    EXPECT(!from_utc_text(utc_text(time) + ' ') && !from_utc_text(utc_text(time).substr(0, 19)));
}

} // namespace
} // namespace gpuresv::test
