// What bookings cost, and that every balance is the sum of its entries.
#include "common/ledger/billing.h"
#include "common/store/history.h"
#include "tests/unit/harness.h"
#include "tests/unit/site.h"

namespace gpuresv::test {
namespace {

TEST(a_cancelled_booking_costs_its_use_and_a_penalty) {
    // Its length, when it is cancelled counted from its start, and the cost.
    const std::vector<std::tuple<Duration, Duration, double>> rows{
        {4h, -24h, 0}, {4h, -20h, 2}, {24h, 0h, 16}, {12h, 6h, 6}, {24h, 20h, 20}, {4h, -22h, 1}, {48h, 2h, 18}};
    for (const auto& [length, after_start, cost] : rows) {
        trying(duration_text(length) + " for " + std::to_string(cost));
        Site site;
        const auto id = site.book(alice, medium(1, monday + 48h, length));
        site.now = monday + 48h + after_start;
        EXPECT_EQ(site.cancel(alice, id).total_cost(), to_su(cost));
        EXPECT_EQ(site.spent(alice), cost);
        EXPECT_EQ(site.spent(), cost);
        EXPECT_EQ(REFUSAL(site.cancel(alice, id)).code, "already_over");
    }
}

TEST(only_the_undo_window_or_an_administrator_spares_the_penalty) {
    const std::vector<std::tuple<const Person*, Duration, double>> rows{
        {&alice, 299s, 0}, {&alice, 300s, 2}, {&maria, 300s, 2}, {&root, 300s, 0}};
    for (const auto& [person, later, cost] : rows) {
        trying(person->name + " after " + duration_text(later));
        Site site(lab_with(""));
        const auto id = site.book(alice, medium(1, monday + 1h, 4h));
        site.now += later;
        site.cancel(*person, id);
        EXPECT_EQ(site.spent(alice), cost);
    }
}

TEST(off_peak_hours_follow_the_local_clock) {
    const Site site("timezone = 'America/Los_Angeles'\n[class.medium]\nrate = 2\n"
                    "off_peak = [{ days = ['sat'], multiplier = 0 }, { hours = '22-6', multiplier = 0.5 }]");
    const auto at = [&](int month, int day, int hour) {
        return site.config.zone.at(cctz::civil_second(2027, month, day, hour));
    };
    const std::vector<std::tuple<const char*, Interval, double>> rows{
        {"by day", {at(1, 5, 9), at(1, 5, 12)}, 6},
        {"into the night", {at(1, 5, 21) + 30min, at(1, 5, 23)}, 2},
        {"Friday night, where the first rule counts", {at(1, 8, 23), at(1, 9, 12)}, 1},
        {"a night that DST shortens", {at(3, 14, 0), at(3, 14, 7)}, 7},
        {"a night that DST lengthens", {at(11, 7, 0), at(11, 7, 7)}, 9},
    };
    for (const auto& [name, span, cost] : rows) {
        trying(name);
        EXPECT_EQ(price(pricing_of({{"medium", 3}}, site.config), span, site.config.zone), to_su(3 * cost));
    }
}

// Lord Howe's clocks change by half an hour, and Kathmandu's hours begin at a quarter past.
PROPERTY(a_long_span_costs_the_sum_of_its_quarter_hours, 30) {
    const Site site("timezone = '" +
                    one_of<std::string>({"UTC", "America/Los_Angeles", "Australia/Lord_Howe", "Asia/Kathmandu"}) +
                    "'\n[class.medium]\n"
                    "off_peak = [{ days = ['sat'], multiplier = 0 }, { hours = '22-2', multiplier = 0.5 }]");
    const Time start = monday + 24h * 365 * pick(0, 20) + 15min * pick(0, 35'000);
    const Interval span{start, start + 15min * pick(0, 25'000)};
    double hours = 0;
    for (Time time = span.start; time < span.end; time += 15min) {
        const auto local = site.config.zone.local(time);
        if (cctz::get_weekday(cctz::civil_day(local)) != cctz::weekday::saturday)
            hours += local.hour() >= 22 || local.hour() < 2 ? 0.125 : 0.25;
    }
    EXPECT_EQ(price(pricing_of({{"medium", 1}}, site.config), span, site.config.zone), to_su(hours));
}

// A job's --time is priced under slurmctld's locks, and in every pass while the job waits.
TEST(the_longest_time_limit_is_priced_at_once) {
    const Pricing pricing{{.gpus = 1, .rate = milli_one, .off_peak = {{.multiplier = 500}}}};
    const Duration longest = 1min * (UINT32_MAX - 3);
    for (const auto* name : {"UTC", "America/Los_Angeles", "Europe/Dublin", "Africa/Casablanca"}) {
        trying(name);
        const Zone zone(name);
        expect_no_stall([&] {
            EXPECT_EQ(price(pricing, {monday, monday + longest}, zone), Su{longest.count() * 500});
        });
    }
}

TEST(a_refund_is_at_the_rate_that_was_paid) {
    Site site("[class.medium]\nrate = 2");
    const auto id = site.book(alice, medium(2, monday + 48h, 3h));
    EXPECT_EQ(site.spent(alice), 12);
    site.config.classes.at(0).rate = 5000;
    site.cancel(alice, id);
    EXPECT_EQ(site.spent(alice), 0);
}

TEST(budget_periods_turn_at_local_midnight) {
    const Zone zone("America/Los_Angeles");
    const auto period = [&](BudgetPeriod kind, Time start) { return zone.text(budget_period(kind, start, zone)); };
    const Time turn = zone.at(cctz::civil_second(2027, 3, 15));
    EXPECT_EQ(period(BudgetPeriod::weekly, turn - 1s), "2027-03-08 00:00 PST to 2027-03-15 00:00 PDT");
    EXPECT_EQ(period(BudgetPeriod::weekly, turn), "2027-03-15 00:00 PDT to 2027-03-22 00:00 PDT");
    EXPECT_EQ(period(BudgetPeriod::monthly, turn), "2027-03-01 00:00 PST to 2027-04-01 00:00 PDT");
    EXPECT_EQ(period(BudgetPeriod::quarterly, turn), "2027-01-01 00:00 PST to 2027-04-01 00:00 PDT");
}

TEST(a_booking_is_charged_wholly_to_the_period_of_its_start) {
    Site site(lab_with("member_budget = 10", "Asia/Kathmandu"));
    const Time turn = site.config.zone.at(cctz::civil_second(2027, 1, 11));
    site.book(alice, medium(1, turn - 1s, 10h));
    site.book(alice, medium(1, turn, 10h));
    site.ledger = site.store.load();
    EXPECT_EQ(REFUSAL(site.book(alice, medium(1, monday, 1s))).not_before, turn);
    EXPECT_EQ(REFUSAL(site.book(alice, medium(1, turn + 24h, 1s))).not_before, turn + 168h);
}

TEST(an_open_budget_frees_up_and_one_that_is_never_renewed_does_not) {
    for (const std::string period : {"open", "never"}) {
        trying(period);
        Site site(lab_with("member_budget = 10\nbudget_period = '" + period + "'"));
        site.book(alice, medium(1, monday, 10h));
        EXPECT_EQ(REFUSAL(site.book(alice, medium(1, monday + 400h, 1h))).retryable, period == "open");
        site.pass_at(monday + 10h);
        if (period == "open")
            EXPECT_EQ(site.get(site.book(alice, medium(1, site.now, 10h))).cost, to_su(10));
        else
            EXPECT_HAS(REFUSAL(site.book(alice, medium(1, site.now, 1h))).what(), "never renewed");
    }
}

TEST(a_manager_waives_the_members_penalty_and_an_administrator_the_pools) {
    Site site(lab_with(""));
    const auto id = site.book(alice, medium(1, monday + 1h, 4h));
    EXPECT_EQ(REFUSAL(site.waive(maria, id, false)).code, "no_penalty");
    site.now += 10min;
    site.cancel(alice, id);
    EXPECT_EQ(REFUSAL(site.waive(alice, id, false)).code, "forbidden");
    site.waive(maria, id, false);
    EXPECT_EQ(site.spent(alice), 0);
    EXPECT_EQ(site.spent(), 2);
    EXPECT_EQ(REFUSAL(site.waive(maria, id, false)).code, "no_penalty");
    site.waive(root, id, true);
    EXPECT_EQ(site.spent(alice), 0);
    EXPECT_EQ(site.spent(), 0);

    Names lines;
    for (const auto& entry : History(site.store.database()).entries(id))
        lines.push_back(entry.what + " by " + entry.actor);
    EXPECT_EQ(join(lines), "booked by alice, refund by alice, penalty by alice, waived by maria, waived by root");
}

TEST(the_pool_alone_pays_for_a_team_booking) {
    Site site(lab_with("member_budget = 1\npool_budget = 8"));
    auto request = medium(2, monday + 1h, 4h);
    request.team = true;
    const auto id = site.book(maria, request);
    EXPECT_EQ(site.spent(maria), 0);
    EXPECT_EQ(site.spent(), 8);
    site.now += 10min;
    site.cancel(maria, id);
    EXPECT_EQ(REFUSAL(site.waive(maria, id, false)).code, "forbidden");
    EXPECT_EQ(site.spent(), 4);
}

TEST(adopting_moves_the_remaining_cost_and_costs_the_pool_nothing) {
    for (const std::string period : {"weekly", "open", "never"}) {
        trying(period);
        Site site(lab_with("team_mode = true\npool_budget = 10\nbudget_period = '" + period + "'"));
        const auto id = site.book(alice, medium(1, monday, 10h));
        site.now += 4h;
        site.adopt(bob, id);
        EXPECT_EQ(site.get(id).payer.user_name, "bob");
        EXPECT_EQ(site.spent(alice), 4);
        EXPECT_EQ(site.spent(bob), 6);
        EXPECT_EQ(site.spent(), 10);
        EXPECT_EQ(REFUSAL(site.adopt(bob, id)).code, "already_yours");
    }
}

TEST(an_adoption_must_fit_the_budget_of_the_period_that_it_is_charged_to) {
    for (const bool spent_before_the_turn : {true, false}) {
        Site site(lab_with("team_mode = true\nmember_budget = 10"));
        const Time turn = monday + 159h;
        const auto id = site.book(alice, medium(1, turn - 1h, 10h));
        site.book(bob, medium(1, spent_before_the_turn ? monday : turn, 10h));
        site.now = turn + 1h;
        if (spent_before_the_turn)
            EXPECT_EQ(REFUSAL(site.adopt(bob, id)).code, "su_budget_member");
        else
            site.adopt(bob, id);
        EXPECT_EQ(site.spent(bob), spent_before_the_turn ? 10 : 18);
    }
}

TEST(shows_service_units_without_idle_digits) {
    for (const auto& [amount, text] :
         {std::pair{0.0, "0 SU"}, {100, "100 SU"}, {2.5, "2.5 SU"}, {1.0 / 3600, "0.0003 SU"}, {-0.25, "-0.25 SU"}})
        EXPECT_EQ(su_text(to_su(amount)), text);
}

void do_anything(Site& site) {
    const auto& person = *one_of<const Person*>({&alice, &bob, &maria, &root});
    const int known = static_cast<int>(site.ledger.counters().reservation);
    const ReservationId id{pick(1, std::max(1, known))};
    const auto owner = known > 0 ? site.get(id).payer.user : alice.uid;
    const auto& likely = toss() ? person : owner == alice.uid ? alice : owner == bob.uid ? bob : maria;
    const auto some_time = [] { return 1h * pick(0, 20) + 1s * pick(1, 3599); };
    switch (known == 0 ? pick(0, 1) : pick(0, 7)) {
    case 0:
    case 1: {
        auto request = medium(pick(1, 6), site.now + some_time() - 1s, some_time());
        request.team = pick(0, 3) == 3;
        if (pick(0, 3) == 3)
            request.repeat = {pick(1, 2), cctz::civil_day(site.config.zone.local(site.now)) + 4};
        site.book(person, request);
        break;
    }
    case 2:
        return site.extend(likely, id, some_time());
    case 3:
        site.cancel(likely, id, toss());
        break;
    case 4:
        return site.adopt(person, id);
    case 5:
        return toss() ? site.waive(maria, id, false) : site.waive(root, id, true);
    case 6:
        site.pass_at(site.now + some_time());
        break;
    default:
        site.ledger = site.store.load();
    }
}

void expect_balances_to_add_up(Site& site) {
    History history(site.store.database());
    for (const Time inside : {monday, monday + 168h, monday + 336h}) {
        const auto week = budget_period(BudgetPeriod::weekly, inside, site.config.zone);
        for (const auto user : {std::optional<Uid>{}, {alice.uid}, {bob.uid}, {maria.uid}}) {
            Su sum{};
            for (const auto& entry : history.entries("lab", user, week))
                sum += user ? entry.member : entry.pool;
            EXPECT_EQ(committed(site.ledger, {"lab", user}, BudgetPeriod::weekly, inside, site.config.zone), sum);
            EXPECT(sum >= Su::zero && sum <= to_su(user ? 150 : 400));
        }
    }
}

void expect_each_booking_to_be_charged_once(Site& site) {
    for (std::int64_t number = 1; number <= site.ledger.counters().reservation; ++number) {
        const auto booking = site.get(ReservationId{number});
        Su members{};
        Su pool{};
        for (const auto& entry : History(site.store.database()).entries(booking.id)) {
            members += entry.member;
            pool += entry.pool;
        }
        const bool pool_waived = booking.waived == Reservation::Waived::member_and_pool;
        EXPECT_EQ(pool, booking.cost + (pool_waived ? Su::zero : booking.penalty));
        EXPECT_EQ(members, booking.payer.team ? Su::zero : booking.total_cost());
        EXPECT_EQ(booking.cost,
                  price(booking.pricing, booking.span.until(booking.closed.value_or(never)), site.config.zone));
    }
}

void expect_lists_to_be_in_step(const LedgerCache& ledger) {
    const auto those = [&](const auto& belongs) {
        LedgerCache::List list;
        for (const auto& [id, reservation] : ledger.reservations())
            if (belongs(reservation))
                list.push_back(&reservation);
        return list;
    };
    for (const auto user : {alice.uid, bob.uid, maria.uid}) {
        EXPECT(ledger.of_user(user) == those([&](const Reservation& one) { return one.payer.user == user; }));
        EXPECT(ledger.bookings_of(user) ==
               those([&](const Reservation& one) { return one.payer.user == user && one.is_booking(); }));
    }
    EXPECT(ledger.of_workspace("lab") == those([](const Reservation&) { return true; }));
    EXPECT(ledger.unlisted() == those(std::not_fn(Timetable::takes)));

    std::multiset<std::tuple<std::string, Time, Time, ReservationId, int>> listed;
    auto held = listed;
    for (const auto& [node, entries] : ledger.timetable().by_node())
        for (const auto& entry : entries)
            listed.emplace(node, entry.span.start, entry.span.end, entry.booking, entry.gpus.count);
    for (const auto* booking : those(Timetable::takes))
        for (const auto& share : booking->placement)
            held.emplace(share.node, booking->span.start, booking->span.end, booking->id, total_of(share.gpus));
    EXPECT(listed == held);
    EXPECT_EQ(ledger.timetable().starting_by(never).size(), those(Timetable::takes).size());
}

PROPERTY(balances_equal_their_entries_and_a_refusal_changes_nothing, 60) {
    Site site(lab_with("team_mode = true\nmember_budget = 150\npool_budget = 400\n"
                       "[class.medium]\nrate = 1.25\noff_peak = [{ hours = '22-6', multiplier = 0.4 }]",
                       "Asia/Kathmandu"));
    // Two days before the budgets renew.
    site.now = monday + 110h;
    for (int left = pick(1, 40); left > 0; --left) {
        const auto before = contents(site.ledger);
        const auto stored = site.store.database().image();
        try {
            do_anything(site);
        } catch (const Refusal&) {
            EXPECT_EQ(contents(site.ledger), before);
            EXPECT(site.ledger.changes().empty() && site.store.database().image() == stored);
        }
        expect_balances_to_add_up(site);
        expect_lists_to_be_in_step(site.ledger);
    }
    EXPECT_EQ(contents(site.store.load()), contents(site.ledger));
    expect_each_booking_to_be_charged_once(site);
}

} // namespace
} // namespace gpuresv::test
