// Bookings that a reservation app continues under a new number, in whatever order its rows arrive.
#include "tests/unit/harness.h"
#include "tests/unit/site.h"

namespace gpuresv::test {
namespace {

// alice's, for one GPU. Each continues the one whose number is one less.
app::Row row(int number, Interval span, const std::string& cancel_reason = "") {
    return {{.id = ReservationId{number},
             .state = cancel_reason.empty() ? Reservation::State::live : Reservation::State::cancelled,
             .payer = {"default", alice.uid, alice.name},
             .gpus = {{"medium", 1}},
             .span = span,
             .cancel_reason = cancel_reason},
            ReservationId{number - 1}};
}

Interval hours(int count) { return {monday, monday + count * 1h}; }

class SiteWithApp : public Site {
public:
    SiteWithApp() : Site("timezone = 'UTC'\napp = { url = 'https://app', key_file = '/key' }") {
        ledger.number_from(app::first_own_id);
    }

    void follow(std::vector<app::Row> rows) {
        app_state.listings.push_back({.rows = std::move(rows)});
        pass_at(now);
    }

    // Returns the booking in which alice's job starts.
    ReservationId start_job_naming(const std::string& booking) {
        auto& job = submit(alice, {.booking = booking, .gres = {.per_node = "gres/gpu:1"}});
        start(job);
        return job.grant()->reservation;
    }
};

TEST(a_continued_booking_answers_to_its_earlier_numbers) {
    const auto first = row(1, hours(1), "superseded");
    const auto second = row(2, hours(2), "superseded");
    const auto third = row(3, hours(3));
    const std::vector<std::pair<const char*, std::vector<std::vector<app::Row>>>> histories{
        {"one by one", {{row(1, hours(1))}, {first, row(2, hours(2))}, {second, third}}},
        {"the new rows first", {{row(1, hours(1))}, {row(2, hours(2))}, {third}}},
        {"twice between two polls", {{row(1, hours(1))}, {first, second, third}}},
        {"all before the first poll", {{first, second, third}}}};
    for (const auto& [name, listings] : histories) {
        trying(name);
        for (const auto* number : {"1", "2"}) {
            SiteWithApp site;
            for (const auto& rows : listings)
                site.follow(rows);
            site.ledger = site.store.load();
            EXPECT_EQ(site.start_job_naming(number), ReservationId{3});
        }
    }
}

TEST(a_booking_that_is_continued_before_it_opens_does_not_open_early) {
    SiteWithApp site;
    site.follow({row(1, {monday + 24h, monday + 25h})});
    site.follow({row(2, {monday + 24h, monday + 26h})});
    EXPECT_EQ(site.get(ReservationId{2}).span.start, monday + 24h);
    EXPECT_EQ(site.get(ReservationId{2}).span.end, monday + 26h);
}

TEST(a_superseded_booking_serves_its_job_only_until_its_continuation_is_cancelled) {
    SiteWithApp site;
    site.follow({row(1, hours(1))});
    site.start_job_naming("1");
    site.follow({row(1, hours(1), "superseded"), row(2, hours(2), "superseded")});
    EXPECT(!site.ledger.runs().begin()->second.evicted());
    site.follow({row(1, hours(1), "superseded"), row(2, hours(2), "superseded"), row(3, hours(3), "cancelled")});
    EXPECT(site.ledger.runs().begin()->second.evicted());
    EXPECT_EQ(site.get(ReservationId{1}).state, Reservation::State::cancelled);
}

} // namespace
} // namespace gpuresv::test
