// The calendar and repacking, against a model that tries everything.
#include "common/calendar/placing.h"
#include "tests/unit/harness.h"
#include "tests/unit/site.h"

namespace gpuresv::test {
namespace {

constexpr Time last_claim_end = monday + 20s;

Interval any_span() {
    const Time start = monday + 1s * pick(0, 12);
    return {start, start + 1s * pick(1, 8)};
}

Claim::Owner owner(int number) { return number == 0 ? Claim::Owner{} : ReservationId{number}; }

// Claims, and what they leave free when they are added up second by second.
struct Model {
    Load room(NodeIndex node, Interval span) const {
        Load peak;
        for (Time time = span.start; time < span.end; time += 1s) {
            Load sum;
            for (const auto& [where, claim] : added)
                if (where == node && claim.kind == claims::booking && claim.owner != owner(0) &&
                    claim.span.contains(time))
                    sum += claim.load;
            peak = peak.at_least(sum);
        }
        return (cluster.nodes[node].up ? cluster.nodes[node].capacity() : Load{}) - peak;
    }

    bool fits(const Slot& slot, Interval span) const {
        const auto left = room(slot.node, span) - slot.load;
        return (slot.load.gpus[0] == 0 || left.gpus[0] >= 0) && (slot.load.cores == 0 || left.cores >= 0) &&
               (slot.load.memory == 0 || left.memory >= 0);
    }

    Cluster cluster = small_cluster();
    std::vector<std::pair<NodeIndex, Claim>> added;
};

PROPERTY(the_calendar_agrees_with_counting_every_second, 200) {
    Model model;
    model.cluster.nodes[1].up = pick(0, 5) < 5;
    Site site;
    site.seen.cluster = model.cluster;
    Calendar calendar(site.world());
    for (int left = pick(0, 14); left > 0; --left) {
        const auto& [node, claim] =
            model.added.emplace_back(pick(0, 2), Claim{pick(0, 4) < 4 ? claims::booking : claims::plan,
                                                       owner(pick(0, 5)), any_span(), any_load()});
        calendar.add(node, claim);
    }
    calendar.remove(0, claims::booking, owner(1));
    std::erase_if(model.added, [](const auto& entry) { return entry.first == 0 && entry.second.owner == owner(1); });
    const auto view = View{claims::booking}.skipping(claims::booking, Claim::Unowned{});
    const auto span = any_span();
    const auto load = any_load();
    Need need{pick(1, 3)};
    const Slots slots{{0, load}, {1, load}, {2, load}};
    for (const auto& slot : slots) {
        need.candidates.add(slot);
        EXPECT_EQ(calendar.room(slot.node, span, view), model.room(slot.node, span));
        EXPECT_EQ(calendar.fits(slot, span, view), model.fits(slot, span));
    }

    const auto room = model.room(0, span);
    EXPECT_EQ(load.fits(room), load.beyond(room) == Load{});

    const bool needs_last = toss();
    if (needs_last)
        need.quotas.push_back({{2}, 1});
    Time first = never;
    for (Time start = last_claim_end; start >= span.start; start -= 1s) {
        const auto fits = [&](const Slot& slot) { return model.fits(slot, {start, start + span.length()}); };
        if (std::count_if(slots.begin(), slots.end(), fits) >= need.nodes && (!needs_last || fits(slots[2])))
            first = start;
    }
    EXPECT_EQ(calendar.earliest(need, {span.start, never}, span.length(), view), first);
    EXPECT_EQ(calendar.earliest(need, span, span.length(), view), first < span.end ? first : never);
}

// The medium GPUs that bookings leave free on a node, or with no node on all.
int free_at(const Site& site, Time time, const std::string& node = "") {
    int free = 0;
    for (const auto& one : site.seen.cluster.nodes)
        free += node.empty() || one.name == node ? count_of(one.gpus, "medium") : 0;
    for (const auto& [id, booking] : site.ledger.reservations())
        if (booking.span.contains(time))
            free -= node.empty() ? booking.gpu_total() : gpus_on(booking.placement, node);
    return free;
}

void expect_every_booking_to_have_its_gpus(const Site& site) {
    for (const auto& [id, booking] : site.ledger.reservations()) {
        EXPECT_EQ(gpus_of(booking.placement), booking.gpus);
        EXPECT_EQ(std::ssize(booking.placement), booking.shape.nodes);
        for (const auto& share : booking.placement)
            EXPECT(free_at(site, booking.span.start, share.node) >= 0);
    }
}

PROPERTY(no_node_is_ever_overbooked_and_an_offered_slot_can_be_had, 60) {
    Site site;
    site.seen.cluster.nodes[2] = node_with("g3", {{"medium", 4}});
    for (int left = pick(1, 25); left > 0; --left) {
        auto request = medium(pick(1, 5), monday + 1h * pick(1, 6), 1h * pick(1, 3));
        const int known = static_cast<int>(site.ledger.counters().reservation);
        const bool extends = known > 0 && pick(0, 2) == 2;
        try {
            if (extends)
                site.extend(root, ReservationId{pick(1, known)}, 1h);
            else
                site.book(root, request);
        } catch (const Refusal& refusal) {
            EXPECT_EQ(refusal.code, "capacity_physical");
            request.start = refusal.not_before.value();
            if (!extends)
                site.book(root, request);
        }
        expect_every_booking_to_have_its_gpus(site);
    }
    Time covered = monday;
    for (const auto& stretch :
         availability(Schedule(site.world(), site.ledger, {}), "medium", {monday, monday + 12h})) {
        EXPECT_EQ(stretch.span.start, covered);
        for (; covered < stretch.span.end; covered += 1h)
            EXPECT_EQ(stretch.free, free_at(site, covered));
    }
    EXPECT_EQ(covered, monday + 12h);
}

// A booking that stands on `node`, from and to so many hours after `monday`.
ReservationId put(Site& site, const std::string& node, int gpus, int from, int to, const std::string& constraint = "") {
    ReservationId id{};
    site.change([&](Schedule& schedule) {
        id = schedule
                 .add(Reservation{.payer = {"default"},
                                  .gpus = {{"medium", gpus}},
                                  .span = {monday + 1h * from, monday + 1h * to},
                                  .shape = {.constraint = constraint},
                                  .placement = {{node, {{"medium", gpus}}, 4 * gpus, 4000L * gpus}}})
                 .id;
    });
    return id;
}

TEST(bookings_are_moved_together_to_free_a_node) {
    Site site;
    put(site, "g1", 2, 1, 3);
    put(site, "g2", 2, 2, 4);
    EXPECT_EQ(site.get(site.book(alice, medium(4, monday + 1h, 3h))).placement.size(), 1U);
    expect_every_booking_to_have_its_gpus(site);
}

TEST(a_booking_is_not_moved_against_its_constraint_or_from_under_its_job) {
    Site site;
    put(site, "g1", 2, 0, 3, "a40");
    const auto used = put(site, "g2", 2, 0, 3);
    Run run{.limit_end = monday + 3h,
            .placement = site.get(used).placement,
            .chain = {{used, used, {monday, monday + 3h}}},
            .guarantee = monday + 3h};
    run.start();
    site.ledger.add(run);
    EXPECT_EQ(REFUSAL(site.book(alice, medium(4, monday + 1h, 1h))).not_before, monday + 3h);
}

// Making room on g1 sets off a chain of moves that reaches the extended booking itself.
TEST(an_extension_does_not_give_away_its_own_nodes) {
    Site site;
    const auto id = put(site, "g1", 2, 1, 3);
    put(site, "g1", 2, 3, 4, "a40");
    put(site, "g1", 2, 2, 4);
    put(site, "g2", 4, 1, 3);
    site.extend(root, id, 1h);
    EXPECT_EQ(site.get(id).span.end, monday + 4h);
    expect_every_booking_to_have_its_gpus(site);
}

// Jobs may have been warned or stopped for the nodes of one that is open or about to be.
TEST(a_lease_moves_only_bookings_that_are_far_off) {
    Site site;
    const auto open = put(site, "g1", 1, 0, 3);
    const auto far = put(site, "g1", 2, 2, 3);
    site.submit(alice, {.gres = {.per_node = "gres/gpu:2"}, .time_limit = 4h, .constraint = "a40"});
    site.pass_at(monday);
    EXPECT_EQ(site.ledger.runs().size(), 1U);
    EXPECT_EQ(join(nodes_of(site.get(open).placement)), "g1");
    EXPECT_EQ(join(nodes_of(site.get(far).placement)), "g2");
}

TEST(a_workspace_that_is_respelt_has_its_guaranteed_gpus_once) {
    Site site("[workspace.lab]\nguaranteed_gpus = { medium = 2 }");
    site.pass_at(monday);
    site.config.workspaces.front().name = "Lab";
    site.pass_at(monday + 1s);
    EXPECT_EQ(site.ledger.reservations().size(), 1U);
    EXPECT_EQ(site.ledger.reservations().begin()->second.payer.workspace, "Lab");
}

TEST(maintenance_and_nodes_out_of_service_cannot_be_booked) {
    Site site;
    site.seen.cluster.nodes[0].up = false;
    site.seen.windows.push_back({.span = {monday + 1h, monday + 2h}, .maintenance = true, .nodes = {{"g2", 0}}});
    EXPECT_EQ(REFUSAL(site.book(alice, medium(1, monday, 61min))).not_before, monday + 2h);
    EXPECT_HAS(REFUSAL(site.book(alice, medium(5, monday + 9h, 1h))).what(), "out of service");
    EXPECT_EQ(join(nodes_of(site.get(site.book(alice, medium(1, monday, 1h))).placement)), "g2");
}

} // namespace
} // namespace gpuresv::test
