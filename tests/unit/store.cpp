// The ledger on disk: what it keeps, what it refuses, and its backups.
#include "common/base/codec.h"
#include "common/base/files.h"
#include "common/store/history.h"
#include "common/store/keys.h"
#include "tests/unit/harness.h"
#include "tests/unit/site.h"

namespace gpuresv::test {
namespace {

constexpr Interval morning{monday, monday + 3h};
const Payer payer{"lab", alice.uid, "alice", true};
const Placement placement{{"g1", {{"medium", 2}}, 8, 8000}};

const Holder holder{JobId{7, 0}, "pod-1", "why"};
const Booking booking{"thèse 'x'", ReservationId{1}, 1, true, monday + 2min, true, monday + 3min};

// In these two, every member that the dump of format 1 has is set, and none to its default.
Reservation full_reservation(const Reservation::Details& details = Lease{holder}) {
    return {ReservationId{1},
            details,
            Reservation::State::cancelled,
            payer,
            {{"medium", 2}},
            morning,
            monday - 1h,
            monday + 1h,
            "superseded",
            {{2, 1500, {{0x60, 0x3f, 500}}}},
            to_su(9),
            true,
            to_su(2),
            Reservation::Waived::member,
            {},
            {2, 8, 9000, "a40|l40"},
            placement,
            {{morning, 1}}};
}

Run full_run() {
    LifeCycle life;
    life.start();
    life.set_cause({Cause::Kind::reassigned, monday + 5h, ReservationId{2}, "bob"});
    life.begin_stop(monday + 4h, monday + 6h, "soon");
    // The dump's warning is not a whole line.
    const auto stopping =
        decode<Run>(encode(Run{life}).set("warning", encode(TerminationWarning{monday + 4h, "soon"})));
    return {static_cast<const LifeCycle&>(stopping),
            RunId{1},
            {7, 3},
            2,
            6,
            monday,
            monday + 9h,
            monday + 2h,
            false,
            placement,
            {{"medium", 2}},
            payer,
            true,
            true,
            true,
            false,
            std::nullopt,
            0,
            0s,
            {{ReservationId{2}, ReservationId{2}, morning}},
            monday + 3h,
            ReservationId{1},
            monday - 2h,
            true,
            true,
            monday + 1min};
}

// What data/ledger-format-1.sql was made from.
Store filled_store() {
    Store store(Database(":memory:"));
    LedgerCache ledger;
    ledger.add(Reservation{});
    ledger.close(full_reservation());
    ledger.add(Reservation{.payer = {"lab", bob.uid, "bob"}, .gpus = {{"large", 1}}, .span = morning});
    auto run = full_run();
    run.id = RunId::none;
    ledger.add(run);
    ledger.append(Entry{monday, ReservationId{1}, payer, monday + 1h, to_su(2), to_su(9), "booked", "maria"});
    ledger.append(Use{Use::Kind::overstay, payer, morning, 2});
    ledger.append(Event{0, monday, alice.uid, "lab", JobId{7, 0}, ReservationId{1}, Code::Preempted, "stopped"});
    store.save(ledger, monday + 1min);
    return store;
}

void expect_filled(Store& store) {
    const auto ledger = store.load();
    History history(store.database());
    EXPECT_EQ(store.last_seen(), monday + 1min);
    EXPECT_EQ(encode(history.reservation(ReservationId{1})).dump(), encode(full_reservation()).dump());
    EXPECT_EQ(encode(ledger.runs().at(RunId{1})).dump(), encode(full_run()).dump());
    EXPECT_EQ(ledger.reservations().size(), 1U);
    EXPECT_EQ(ledger.of_user(bob.uid).at(0)->summary({}), "booking 2 (1 large GPU, 2027-01-04 09:00 to 12:00 UTC)");
    EXPECT_EQ(ledger.spent({"lab", alice.uid}, morning), to_su(2));
    EXPECT_EQ(ledger.spent({"lab", {}}, morning), to_su(9));
    const auto entry = history.entries(ReservationId{1}).at(0);
    EXPECT(entry.time == monday && entry.period == monday + 1h && entry.what == "booked" && entry.actor == "maria");
    const auto event = history.events({.everyone = true}, {.limit = 9}).at(0);
    EXPECT(event.job == JobId{7, 0} && event.code == Code::Preempted && event.message == "stopped");
    EXPECT_EQ(history.usage({.user = alice.uid}, morning, {}).at(0).overstay, 2 * 3 * 3600);
}

// Converts to any member, so that a record's members can be counted.
struct Anything {
    template <class Member> operator Member() const { throw std::logic_error("only counted"); }
};

template <class Stored, class... Members> constexpr int member_count() {
    if constexpr (requires { Stored{Members{}..., Anything{}}; })
        return member_count<Stored, Members..., Anything>();
    else
        return sizeof...(Members);
}

// `more` is how many keys stand for members of its parts, less those parts.
template <class Stored> void expect_every_member_to_be_listed(int more = 0) {
    const Stored record{};
    std::set<std::string> keys;
    std::set<const void*> members;
    Stored::fields(record, [&](const char* key, const auto& member) {
        keys.insert(key);
        members.insert(&member);
    });
    trying(join({keys.begin(), keys.end()}));
    EXPECT_EQ(std::ssize(keys), member_count<Stored>() + more);
    EXPECT_EQ(std::ssize(members), member_count<Stored>() + more);
}

// A member that `fields` leaves out would be lost at a restart, and no comparison of encoded records would show it.
TEST(stored_records_list_every_member) {
    [&]<class... Stored>() { (expect_every_member_to_be_listed<Stored>(), ...); }.
    operator()<Booking, Holder, Payer, BookingShape, Loss, Tariff, OffPeak, Share, Link, Cause, JobState, Grant>();
    // The details are stored as "kind", "standing" and their own members. A life cycle has four members.
    expect_every_member_to_be_listed<Reservation>(2 + member_count<Booking>() - 1);
    expect_every_member_to_be_listed<Run>(4 - 1);
}

TEST(keeps_every_field) {
    auto store = filled_store();
    expect_filled(store);
}

// Never change the dump: sites have ledgers like it.
TEST(a_format_1_ledger_opens_whole) {
    Database database(":memory:");
    database.script(read_file(TEST_DATA "/ledger-format-1.sql").value());
    Store store(std::move(database));
    expect_filled(store);
    Receipts receipts(store.database());
    EXPECT(!receipts.find(alice.uid, "key", monday));
    receipts.add({alice.uid, "key", "request", monday, "{}"});
    EXPECT(receipts.find(alice.uid, "key", monday).has_value());
}

// The dump's first reservation has the members of all kinds.
TEST(a_format_1_reservation_of_each_kind_keeps_its_details) {
    const std::vector<std::pair<std::string, Reservation::Details>> rows{
        {"json_remove(body, '$.kind', '$.standing')", booking},
        {"json_remove(body, '$.kind')", GuaranteedQuota{}},
        {"json_remove(body, '$.standing')", Lease{holder}},
        {"json_set(json_remove(body, '$.standing'), '$.kind', 2)", BestEffort{holder}}};
    for (const auto& [body, details] : rows) {
        trying(body);
        Database database(":memory:");
        database.script(read_file(TEST_DATA "/ledger-format-1.sql").value() + "UPDATE reservations SET body = " + body);
        const auto read = History(database).reservation(ReservationId{1}).value();
        EXPECT_EQ(read.details.index(), details.index());
        EXPECT_EQ(encode(read).dump(), encode(full_reservation(details)).dump());
        EXPECT_EQ(read.is_provisional(), read.kind() == Reservation::Kind::lease);
    }
}

TEST(refuses_a_later_format_and_another_programs_database) {
    auto later = filled_store();
    later.database().script("PRAGMA user_version = 2");
    EXPECT_HAS(ERROR_OF(Store::from_backup(later.database().image())), "has format 2");
    Database foreign(":memory:");
    foreign.script("CREATE TABLE notes (text)");
    EXPECT_HAS(ERROR_OF(Store{std::move(foreign)}), "not a gpuresv ledger");
}

TEST(entries_are_never_rewritten) {
    auto store = filled_store();
    for (const auto* sql : {"UPDATE entries SET pool = 0", "DELETE FROM entries"})
        EXPECT_HAS(ERROR_OF(store.database().script(sql)), "only appended");
}

TEST(a_save_that_fails_stores_nothing) {
    Site site(lab_with(""));
    site.store.database().script("CREATE TRIGGER full BEFORE UPDATE ON state BEGIN SELECT RAISE(FAIL, 'full'); END");
    EXPECT_HAS(ERROR_OF(site.book(alice, medium(1, monday, 1h))), "full");
    EXPECT_EQ(contents(site.store.load()), contents({}));
}

TEST(a_receipt_is_stored_with_its_change_or_not_at_all) {
    auto store = filled_store();
    Receipts receipts(store.database());
    const Receipt receipt{alice.uid, "key", "request", monday, "{}"};
    store.database().script("CREATE TRIGGER full BEFORE UPDATE ON state BEGIN SELECT RAISE(FAIL, 'full'); END");
    EXPECT_HAS(ERROR_OF(store.save(store.load(), monday, receipt)), "full");
    EXPECT(!receipts.find(alice.uid, "key", monday));
    store.database().script("DROP TRIGGER full");
    store.save(store.load(), monday, receipt);
    EXPECT(receipts.find(alice.uid, "key", monday).has_value());
}

TEST(receipts_are_kept_for_a_day_and_up_to_a_number_for_each_user) {
    Database database(":memory:");
    Receipts receipts(database);
    receipts.add({bob.uid, "0", "", monday, ""});
    for (int key = 0; key <= most_receipts_per_user; ++key)
        receipts.add({alice.uid, std::to_string(key), "", monday, ""});
    EXPECT(!receipts.find(alice.uid, "0", monday) && receipts.find(alice.uid, "1", monday));
    EXPECT(receipts.find(bob.uid, "0", monday + 24h - 1s) && !receipts.find(bob.uid, "0", monday + 24h));
    receipts.add({bob.uid, "0", "", monday + 24h, ""});
    EXPECT_EQ(database.integer("SELECT count(*) FROM receipts"), 1);
}

TEST(a_backup_restores_whole_and_no_number_is_given_twice) {
    Site site;
    for (int made = 0; made < 3; ++made)
        site.book(carol, medium(1, monday, 1h));
    auto backup = Store::from_backup(filled_store().database().image());
    site.store.restore(backup);
    expect_filled(site.store);
    EXPECT_EQ(site.store.load().add(Reservation{}).id, ReservationId{4});
}

TEST(a_restore_brings_back_lost_keys_but_no_revoked_one) {
    auto store = filled_store();
    Keys keys(store.database());
    keys.put({.hash = "a", .name = "leaked", .may_write = true, .created = monday, .last_used = monday});
    const auto image = store.database().image();
    EXPECT(keys.serve_a_controller());
    EXPECT(keys.revoke("leaked", monday + 1h));
    keys.put({.hash = "b", .name = "newer", .created = monday + 1h});

    auto backup = Store::from_backup(image);
    store.restore(backup);
    EXPECT(!keys.in_force("a") && keys.in_force("b") && !keys.serve_a_controller());

    Store empty(Database(":memory:"));
    auto again = Store::from_backup(image);
    empty.restore(again);
    EXPECT(Keys(empty.database()).in_force("a").has_value());
}

TEST(refuses_a_backup_that_is_not_whole) {
    auto store = filled_store();
    const auto image = store.database().image();
    EXPECT_HAS(ERROR_OF(Store::from_backup("")), "empty");
    EXPECT_HAS(ERROR_OF(Store::from_backup(std::string(5000, 'x'))), "the backup", "not a database");
    EXPECT_HAS(ERROR_OF(Store::from_backup(image.substr(0, image.size() / 2))), "the backup", "malformed");
    store.database().script("UPDATE runs SET body = '{'");
    EXPECT_HAS(ERROR_OF(Store::from_backup(store.database().image())), "not JSON");
}

TEST(history_shows_only_what_is_in_scope) {
    auto store = filled_store();
    History history(store.database());
    const std::vector<std::pair<Scope, std::size_t>> rows{{{.everyone = true}, 1},
                                                          {{.user = alice.uid}, 1},
                                                          {{.user = bob.uid}, 0},
                                                          {{.user = maria.uid, .workspaces = {"lab"}}, 1},
                                                          {{.user = carol.uid, .workspaces = {"x' OR 1 --"}}, 0}};
    for (const auto& [scope, count] : rows) {
        EXPECT_EQ(history.closed_reservations(scope, 9).size(), count);
        EXPECT_EQ(history.events(scope, {.limit = 9}).size(), count);
    }
}

TEST(a_jobs_events_stay_as_long_as_its_last) {
    auto store = filled_store();
    auto ledger = store.load();
    ledger.append(Event{.time = monday, .job = JobId{8}, .code = Code::WaitingInQueue});
    ledger.append(Event{.time = monday + 2h, .job = JobId{7, 0}, .code = Code::RuntimeGuaranteed});
    store.save(ledger, monday + 2h);
    store.prune_events(monday + 1h);
    Names codes;
    for (const auto& event : History(store.database()).events({.everyone = true}, {.limit = 9}))
        codes.emplace_back(name_of(event.code));
    EXPECT_EQ(join(codes), "Preempted, RuntimeGuaranteed");
}

} // namespace
} // namespace gpuresv::test
