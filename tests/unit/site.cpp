#include "tests/unit/site.h"

#include "common/base/codec.h"
#include "common/config/config_file.h"
#include "common/ledger/changes.h"
#include "common/store/history.h"
#include "tests/unit/harness.h"

namespace gpuresv::test {
namespace {

const Person& person_with(Uid uid) {
    for (const auto* person : {&alice, &bob, &carol, &maria})
        if (person->uid == uid)
            return *person;
    return root;
}

} // namespace

std::string lab_with(const std::string& rules, const std::string& timezone) {
    return "timezone = '" + timezone +
           "'\ndefault_workspace = 'lab'\n[workspace.lab]\nmembers = ['alice', 'bob']\nmanagers = ['maria']\n" + rules;
}

BookingRequest medium(int gpus, Time start, Duration length) {
    return {.gpu_class = "medium", .gpus = gpus, .start = start, .duration = length};
}

Load any_load() { return {.gpus = {pick(0, 3)}, .cores = 4 * pick(0, 2), .memory = 4000L * pick(0, 2)}; }

Site::Site(const std::string& toml) : config(parse_config(toml, "gpuresv.toml")), people_(person_with) {}

void Site::change(const std::function<void(Schedule&)>& operation) {
    try {
        Schedule schedule(world(), ledger, {});
        operation(schedule);
    } catch (const Refusal&) {
        ledger.roll_back();
        throw;
    }
    store.save(ledger, now);
    ledger.commit();
}

Reservation Site::get(ReservationId id) { return History(store.database()).reservation(id).value(); }

ReservationId Site::book(const Person& person, const BookingRequest& request) {
    ReservationId first{};
    change([&](Schedule& schedule) { first = gpuresv::book(schedule, person, request).front(); });
    return first;
}

Reservation Site::cancel(const Person& person, ReservationId id, bool series) {
    const auto stored = get(id);
    change([&](Schedule& schedule) {
        gpuresv::cancel(schedule, person, ledger.find(id) ? *ledger.find(id) : stored, series);
    });
    return get(id);
}

void Site::extend(const Person& person, ReservationId id, Duration more) {
    const auto stored = get(id);
    change([&](Schedule& schedule) {
        gpuresv::extend(schedule, person, ledger.find(id) ? *ledger.find(id) : stored, more);
    });
}

void Site::adopt(const Person& person, ReservationId id) {
    const auto stored = get(id);
    change([&](Schedule& schedule) { gpuresv::adopt(schedule, person, ledger.find(id) ? *ledger.find(id) : stored); });
}

void Site::waive(const Person& person, ReservationId id, bool pool) {
    change([&](Schedule& schedule) { gpuresv::waive(schedule, person, get(id), pool); });
}

Job& Site::submit(const Person& person, const JobRequest& request) {
    const auto number = static_cast<std::uint32_t>(seen.jobs.size() + 1);
    return seen.jobs.emplace_back(Job{.id = {number},
                                      .record = number,
                                      .user = person.uid,
                                      .held = true,
                                      .submitted = now,
                                      .state = std::make_shared<JobState>(JobState{.request = request, .since = now})});
}

Decisions Site::pass_at(Time time, std::optional<Time> last_seen) {
    now = time;
    Decisions decisions;
    change([&](Schedule& schedule) {
        decisions =
            decide(world(), schedule.ledger, *app::backend_for(config, app_state), memory, last_seen.value_or(now));
    });
    return decisions;
}

void Site::deliver_grants(const Decisions& decisions) {
    for (const auto& addressed : decisions.orders) {
        auto& job = seen.jobs.at(addressed.job.number - 1);
        auto state = *job.state;
        state.grant = addressed.order.grant;
        job.state = std::make_shared<JobState>(state);
    }
}

void Site::start(Job& job) {
    const auto release = pass_at(now).orders.at(0);
    EXPECT(release.job == job.id && release.order.kind == Order::Kind::release);
    deliver_grants({.orders = {release}});
    const auto& run = ledger.runs().at(job.state->grant.value().run);
    job.phase = Job::Phase::running;
    job.started = now;
    job.ended = run.limit_end;
    job.allocation = run.placement;
}

double Site::spent(const Person& person) const {
    return to_number(ledger.spent({config.default_workspace, person.uid}, {Time{}, never}));
}

double Site::spent() const { return to_number(ledger.spent({config.default_workspace, {}}, {Time{}, never})); }

std::string contents(const LedgerCache& ledger) {
    Names lines{std::to_string(ledger.counters().reservation), std::to_string(ledger.counters().run)};
    for (const auto& [id, reservation] : ledger.reservations())
        lines.push_back(encode(reservation).dump());
    for (const auto& [id, run] : ledger.runs())
        lines.push_back(encode(run).dump());
    for (const auto user : {std::optional<Uid>{}, {alice.uid}, {bob.uid}, {maria.uid}}) {
        lines.push_back(std::to_string(parts(ledger.spent({"lab", user}, {Time{}, never}))));
        lines.push_back(std::to_string((user ? ledger.of_user(*user) : ledger.team_bookings("lab")).size()));
    }
    return join(lines, "\n");
}

} // namespace gpuresv::test
