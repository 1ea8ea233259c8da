// Making and changing bookings: shapes, series, a workspace's rules, and who may do what.
#include "common/policy/workspace_rules.h"
#include "tests/unit/harness.h"
#include "tests/unit/site.h"

namespace gpuresv::test {
namespace {

// The code of the refusal, with " for now" if asking again may help; "" if there is none.
std::string outcome(const std::function<void()>& action) {
    try {
        action();
        return "";
    } catch (const Refusal& refusal) {
        return refusal.code + (refusal.retryable ? " for now" : "");
    }
}

BookingRequest with(bool BookingRequest::*flag) {
    auto request = medium(1, monday, 1h);
    request.*flag = true;
    return request;
}

TEST(a_booking_takes_the_fewest_nodes_evenly_filled) {
    const std::vector<std::pair<BookingRequest, std::string>> rows{
        {{.gpus = 3}, "g1:3:12:12000"},
        {{.gpus = 6}, "g1:3:12:12000 g2:3:12:12000"},
        {{.gpus = 5}, "g1:3:12:12000 g2:2:8:8000"},
        {{.gpus = 2, .nodes = 2}, "g1:1:4:4000 g2:1:4:4000"},
        {{.gpus = 4, .gpus_per_node = 2}, "g1:2:8:8000 g2:2:8:8000"},
        {{.gpus = 1, .cpus = 10, .memory = 500, .constraint = "l40"}, "g2:1:10:500"},
    };
    for (auto [request, expected] : rows) {
        Site site;
        request.gpu_class = "medium";
        request.duration = 1h;
        Names shares;
        for (const auto& share : site.get(site.book(alice, request)).placement)
            shares.push_back(
                join({share.node, shown(total_of(share.gpus)), shown(share.cores), shown(share.memory)}, ":"));
        EXPECT_EQ(join(shares, " "), expected);
    }
}

TEST(refuses_a_request_that_is_wrong_in_itself) {
    const std::vector<std::pair<BookingRequest, std::string>> rows{
        {medium(9, monday, 1h), "The class has 8 GPUs on 2 nodes"},
        {medium(1, monday, 0h), "--duration"},
        {medium(1, monday - 61s, 1h), "in the past"},
        {{.duration = 1h}, "--class: large, medium"},
        {{.gpu_class = "Large", .duration = 1h}, "Did you mean 'large'?"},
        {{.gpu_class = "large", .cpus = 17, .duration = 1h}, "16 CPUs"},
        {{.gpu_class = "large", .gpus = 3, .gpus_per_node = 2, .duration = 1h}, "does not fit --gpus-per-node"},
        {{.gpu_class = "large", .duration = 1h, .per_user = 1}, "needs --team"},
        {{.gpu_class = "large", .duration = 1h, .name = "12"}, "cannot be a booking's name"},
        {{.gpu_class = "large", .duration = 1h, .name = "gpuresv_x"}, "cannot be a booking's name"},
        {{.gpu_class = "large", .duration = 1h, .name = "a\x1b[2J"}, "'a?[2J' cannot"},
    };
    for (const auto& row : rows) {
        trying(row.second);
        EXPECT_HAS(REFUSAL(Site().book(alice, row.first)).what(), row.second);
    }
}

TEST(a_refusal_for_capacity_offers_the_slot_that_asap_takes) {
    Site site;
    site.book(bob, medium(8, monday, 2h));
    site.book(bob, medium(8, monday + 3h, 2h));
    auto request = medium(1, monday, 61min);
    EXPECT_EQ(REFUSAL(site.book(alice, request)).not_before, monday + 5h);
    request.start.reset();
    EXPECT_EQ(site.get(site.book(alice, request)).span.start, monday + 5h);
    request.duration = 1h;
    EXPECT_EQ(site.get(site.book(alice, request)).span.start, monday + 2h);
}

TEST(an_extension_is_charged_or_changes_nothing) {
    Site site(lab_with("member_budget = 30"));
    const auto id = site.book(alice, medium(8, monday, 1h));
    site.book(bob, medium(1, monday + 2h, 1h));
    site.extend(alice, id, 1h);
    EXPECT_EQ(site.get(id).span.end, monday + 2h);
    EXPECT_EQ(site.spent(alice), 16);
    const auto before = contents(site.ledger);
    EXPECT_EQ(REFUSAL(site.extend(alice, id, 1s)).not_before, monday + 3h);
    EXPECT_EQ(REFUSAL(site.extend(alice, id, 2h)).code, "su_budget_member");
    EXPECT_EQ(contents(site.ledger), before);
}

// Tuesdays at 10:00 from 2 to 23 March; the clocks change on the 14th.
BookingRequest lectures(const Site& site) {
    auto request = medium(6, site.config.zone.at(cctz::civil_second(2027, 3, 2, 10)), 2h);
    request.repeat = {.until = cctz::civil_day(2027, 3, 23)};
    return request;
}

TEST(a_series_keeps_its_local_hour_across_dst) {
    Site site(lab_with("", "America/Los_Angeles"));
    auto request = lectures(site);
    request.repeat->skip = {cctz::civil_day(2027, 3, 9)};
    const auto first = site.book(maria, request);
    Names spans;
    for (const auto& [id, booking] : site.ledger.reservations()) {
        spans.push_back(site.config.zone.text(booking.span));
        EXPECT_EQ(booking.booking().series, first);
    }
    EXPECT_EQ(join(spans),
              "2027-03-02 10:00 to 12:00 PST, 2027-03-16 10:00 to 12:00 PDT, 2027-03-23 10:00 to 12:00 PDT");
    site.cancel(maria, first);
    EXPECT_EQ(site.ledger.reservations().size(), 2U);
    site.cancel(maria, first, true);
    EXPECT(site.ledger.reservations().empty() && site.spent() == 0);
}

TEST(cancelling_the_rest_of_a_series_leaves_the_earlier_bookings) {
    Site site(lab_with("", "America/Los_Angeles"));
    const auto first = site.book(maria, lectures(site));
    site.cancel(maria, ReservationId{format_as(first) + 2}, true);
    Names days;
    for (const auto& [id, booking] : site.ledger.reservations())
        days.push_back(site.config.zone.text(booking.span.start).substr(0, 10));
    EXPECT_EQ(join(days), "2027-03-02, 2027-03-09");
}

TEST(a_series_is_refused_whole_with_its_conflicts) {
    Site site(lab_with("", "America/Los_Angeles"));
    for (const int day : {9, 23})
        site.book(root, medium(3, site.config.zone.at(cctz::civil_second(2027, 3, day, 11)), 4h));
    const auto before = contents(site.ledger);
    auto request = lectures(site);
    EXPECT_HAS(REFUSAL(site.book(maria, request)).what(), "2 of the 4",
               "\n2027-03-09 10:00 PST: ", "\n2027-03-23 10:00 PDT: ");
    request.repeat->skip = {cctz::civil_day(2027, 3, 10)};
    EXPECT_HAS(REFUSAL(site.book(maria, request)).what(), "2027-03-10 is not a day of this series");
    request = lectures(site);
    request.start = site.config.zone.at(cctz::civil_second(2027, 3, 7, 2, 30));
    EXPECT_HAS(REFUSAL(site.book(maria, request)).what(), "skips 2027-03-14 02:30");
    EXPECT_EQ(contents(site.ledger), before);
}

TEST(a_series_and_a_users_bookings_are_limited_in_number) {
    Site site(lab_with("manager_horizon = '500d'\nteam_mode = true"));
    const auto daily = [](int hour, int days) {
        auto request = medium(1, monday + hour * 1h, 1h);
        request.repeat = {.every_days = 1, .until = cctz::civil_day(2027, 1, 3) + days};
        return request;
    };
    EXPECT_HAS(REFUSAL(site.book(maria, daily(0, 401))).what(), "A series has at most 400 bookings");
    for (const int hour : {0, 1, 2, 3})
        site.book(maria, daily(hour, 400));
    const auto last = site.book(maria, daily(4, 399));
    EXPECT_HAS(REFUSAL(site.book(maria, daily(5, 2))).what(), "at most 2000", "You have 1999, and this is 2 more");
    site.book(maria, medium(1, monday, 1h));
    EXPECT_EQ(outcome([&] { site.book(maria, medium(1, monday, 1h)); }), "too_many_bookings for now");
    const auto teammates = site.book(alice, medium(1, monday, 1h));
    EXPECT_EQ(outcome([&] { site.adopt(maria, teammates); }), "too_many_bookings for now");
    site.cancel(maria, last);
    site.adopt(maria, teammates);
}

struct RuleCase {
    std::string rules;
    const Person* person;
    BookingRequest request;
    std::string outcome;
};

// Each rule is tried at its limit and just past it.
TEST(applies_the_rules_of_a_workspace_to_a_first_booking) {
    const Time wednesday = monday + 39h;
    const std::vector<RuleCase> rows{
        {"", &carol, medium(1, monday, 1h), "not_a_member"},
        {"classes = ['medium']", &alice, medium(1, monday, 1h), ""},
        {"classes = ['large']", &maria, medium(1, monday, 1h), "gpu_class_not_attached"},
        {"classes = []", &alice, medium(1, monday, 1h), "gpu_class_not_attached"},
        {"[class.medium]\nmax_gpus = 2", &alice, medium(2, monday, 1h), ""},
        {"[class.medium]\nmax_gpus = 2", &alice, medium(3, monday, 1h), "gpu_count_over_class_cap"},
        {"leases_only = true", &alice, medium(1, monday, 1h), "leases_only"},
        {"", &maria, with(&BookingRequest::keep), ""},
        {"", &alice, with(&BookingRequest::keep), "forbidden"},
        {"", &alice, with(&BookingRequest::team), ""},
        {"member_budget = 5", &alice, with(&BookingRequest::team), "forbidden"},
        {"", &alice, medium(1, monday, 48h), ""},
        {"", &alice, medium(1, monday, 48h + 1s), "duration_over_group_ceiling"},
        {"", &maria, medium(1, monday, 168h), ""},
        {"", &maria, medium(1, monday, 168h + 1s), "duration_over_group_ceiling"},
        {"", &alice, medium(1, monday + 24h * 28, 1h), ""},
        {"", &alice, medium(1, monday + 24h * 28 + 1s, 1h), "beyond_horizon for now"},
        {"", &maria, medium(1, monday + 24h * 180, 1h), ""},
        {"", &maria, medium(1, monday + 24h * 180 + 1s, 1h), "beyond_horizon for now"},
        {"valid_from = 2027-01-06", &alice, medium(1, wednesday, 1h), ""},
        {"valid_from = 2027-01-06", &alice, medium(1, wednesday - 1s, 1h), "group_not_yet_valid"},
        {"valid_until = 2027-01-05", &alice, medium(1, wednesday - 1h, 1h), ""},
        {"valid_until = 2027-01-05", &alice, medium(1, wednesday - 1h, 1h + 1s), "group_validity_ended"},
        {"member_budget = 2", &alice, medium(1, monday, 2h + 1s), "su_budget_member"},
        {"pool_budget = 2", &alice, medium(1, monday, 2h + 1s), "su_budget_pool"},
        {"max_gpus_per_user = 2", &alice, medium(3, monday, 1h), "capacity_group"},
        {"max_gpus = 2", &maria, medium(3, monday, 1h), "capacity_group"},
        {"horizon = '1d'", &alice, medium(8, monday, 6h + 1s), "booked_share"},
        {"horizon = '1d'", &maria, medium(8, monday, 7h), ""},
    };
    for (const auto& row : rows) {
        trying(row.rules + " for " + row.person->name);
        EXPECT_EQ(outcome([&] { Site(lab_with(row.rules)).book(*row.person, row.request); }), row.outcome);
    }
}

TEST(applies_the_rules_beside_what_is_already_booked) {
    const std::vector<RuleCase> rows{
        {"member_budget = 10", &alice, medium(1, monday, 2h), ""},
        {"member_budget = 10", &alice, medium(1, monday, 2h + 1s), "su_budget_member for now"},
        {"member_budget = 10", &bob, medium(1, monday, 10h), ""},
        {"pool_budget = 10", &bob, medium(1, monday, 2h), ""},
        {"pool_budget = 10", &bob, medium(1, monday, 2h + 1s), "su_budget_pool for now"},
        {"max_gpus_per_user = 3", &alice, medium(1, monday, 4h), ""},
        {"max_gpus_per_user = 3", &alice, medium(2, monday + 4h - 1s, 1h), "capacity_group for now"},
        {"max_gpus_per_user = 3", &alice, medium(3, monday + 4h, 1h), ""},
        {"max_gpus_per_user = 3", &bob, medium(3, monday, 1h), ""},
        {"max_gpus = 3", &bob, medium(1, monday, 4h), ""},
        {"max_gpus = 3", &bob, medium(2, monday, 1h), "capacity_group for now"},
        {"horizon = '1d'", &alice, medium(4, monday, 10h), ""},
        {"horizon = '1d'", &alice, medium(4, monday, 10h + 1s), "booked_share for now"},
        // What waiting cannot mend is named first.
        {"member_budget = 10\nmax_gpus = 3", &alice, medium(4, monday, 1h), "capacity_group"},
    };
    for (const auto& row : rows) {
        trying(row.rules + " for " + row.person->name);
        Site site(lab_with(row.rules));
        site.book(alice, medium(2, monday, 2h));
        site.book(alice, medium(2, monday + 2h, 2h));
        EXPECT_EQ(outcome([&] { site.book(*row.person, row.request); }), row.outcome);
    }
}

TEST(a_lease_has_its_own_limit_and_a_best_effort_job_none) {
    const Site site(lab_with("leases_only = true\nmax_lease = '2h'\nmax_gpus = 1"));
    Reservation lease{
        .details = Lease{}, .payer = {"lab", alice.uid}, .gpus = {{"medium", 1}}, .span = {monday, monday + 2h}};
    const auto verdict = [&] { return check_rules(site.world(), site.ledger, alice, lease, Su::zero); };
    EXPECT(!verdict());
    lease.span.end += 1s;
    EXPECT_HAS(verdict().value().what(), "longest lease", "--time-min=02:00:00");
    lease.details = BestEffort{};
    lease.gpus = {{"medium", 4}};
    EXPECT(!verdict());
}

TEST(members_come_from_lists_groups_and_accounts) {
    const Site site(lab_with("groups = ['physics']\naccounts = ['CSE151B']"));
    const std::vector<std::pair<Person, Role>> rows{{alice, Role::member},
                                                    {maria, Role::manager},
                                                    {root, Role::manager},
                                                    {{.name = "dan", .groups = {"users", "physics"}}, Role::member},
                                                    {{.name = "eve", .accounts = {{"cse151b", 1}}}, Role::member},
                                                    {{.name = "physics", .groups = {"alice"}}, Role::outsider}};
    for (const auto& [person, role] : rows) {
        trying(person.name);
        EXPECT_EQ(role_of(person, "lab", site.config), role);
    }
    EXPECT_HAS(check_membership(alice, "lba", site.config).value().what(), "'lba'", "Your workspaces: lab");
}

// On a booking of alice's. carol manages another workspace.
TEST(each_role_may_do_only_what_is_its_own) {
    struct Row {
        bool team_mode;
        bool team;
        const Person* person;
        Access access;
        std::string change;
        std::string adopt;
        std::string waive;
    };
    const std::vector<Row> rows{
        {false, false, &alice, Access::full, "", "forbidden", "forbidden"},
        {false, false, &bob, Access::none, "not_found", "not_found", "not_found"},
        {false, false, &carol, Access::none, "not_found", "not_found", "not_found"},
        {false, false, &maria, Access::full, "", "forbidden", "no_penalty"},
        {false, false, &root, Access::full, "", "forbidden", "no_penalty"},
        {false, true, &bob, Access::outline, "forbidden", "forbidden", "forbidden"},
        {false, true, &carol, Access::none, "not_found", "not_found", "not_found"},
        {true, false, &bob, Access::outline, "forbidden", "", "forbidden"},
        {true, false, &carol, Access::none, "not_found", "not_found", "not_found"},
        {true, true, &bob, Access::outline, "forbidden", "already_yours", "forbidden"},
    };
    for (const auto& row : rows) {
        trying(row.person->name + (row.team_mode ? " in team mode" : "") + (row.team ? " with --team" : ""));
        Site site(lab_with(std::string(row.team_mode ? "team_mode = true" : "") +
                           "\n[workspace.other]\nmanagers = ['carol']"));
        auto request = medium(1, monday, 1h);
        request.team = row.team;
        const auto id = site.book(alice, request);
        const auto other = site.book(alice, request);
        EXPECT_EQ(access_to(site.get(id), *row.person, site.config), row.access);
        EXPECT_EQ(outcome([&] { site.waive(*row.person, id, false); }), row.waive);
        EXPECT_EQ(outcome([&] { site.extend(*row.person, id, 1h); }), row.change);
        EXPECT_EQ(outcome([&] { site.cancel(*row.person, id); }), row.change);
        EXPECT_EQ(outcome([&] { site.adopt(*row.person, other); }), row.adopt);
    }
}

TEST(another_controllers_lease_is_not_changed_as_a_booking) {
    Site site(lab_with("team_mode = true"));
    const ReservationId id{1};
    site.change([&](Schedule& schedule) {
        schedule.add(Reservation{.details = Lease{{.remote_key = "pod-1"}},
                                 .payer = {"lab", alice.uid},
                                 .gpus = {{"medium", 1}},
                                 .span = {monday, monday + 1h},
                                 .placement = {{"g1", {{"medium", 1}}, 4, 4000}}});
    });
    EXPECT_EQ(outcome([&] { site.extend(alice, id, 1h); }), "not_a_booking");
    EXPECT_EQ(outcome([&] { site.adopt(maria, id); }), "not_a_booking");
}

TEST(a_strangers_booking_looks_like_none_at_all) {
    Site site;
    const auto booking = site.get(site.book(alice, medium(1, monday, 1h)));
    EXPECT_EQ(std::string(REFUSAL(require(&booking, booking.id, Access::outline, bob, site.config)).what()),
              REFUSAL(require(nullptr, booking.id, Access::outline, bob, site.config)).what());
}

} // namespace
} // namespace gpuresv::test
