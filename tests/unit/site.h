// A small site on a virtual clock, which changes its ledger as the daemon does: stored, or else rolled back.
#pragma once

#include "common/app/backend.h"
#include "common/decide/decide.h"
#include "common/ledger/book.h"
#include "common/store/store.h"
#include "tests/unit/clusters.h"

namespace gpuresv::test {

// 2027-01-04 09:00 UTC.
inline constexpr Time monday = from_unix(1'799'053'200);

inline const Person root{.name = "root", .administrator = true};
inline const Person alice{Uid{1}, "alice"};
inline const Person bob{Uid{2}, "bob"};
inline const Person carol{Uid{3}, "carol"};
// Manages the workspace of `lab_with`.
inline const Person maria{Uid{4}, "maria"};

// A gpuresv.toml in which alice, bob and maria share the default workspace, "lab", under `rules`.
std::string lab_with(const std::string& rules, const std::string& timezone = "UTC");

BookingRequest medium(int gpus, Time start, Duration length);

// In a property: at most what a node of `small_cluster` holds.
Load any_load();

class Site {
public:
    explicit Site(const std::string& toml = "timezone = 'UTC'");

    World world() const { return {config, seen, people_, now, seen_in_part, Mode::enforce, &assessments}; }
    void change(const std::function<void(Schedule&)>& operation);
    // Live or over.
    Reservation get(ReservationId id);

    ReservationId book(const Person& person, const BookingRequest& request);
    Reservation cancel(const Person& person, ReservationId id, bool series = false);
    void extend(const Person& person, ReservationId id, Duration more);
    void adopt(const Person& person, ReservationId id);
    void waive(const Person& person, ReservationId id, bool pool);

    // Jobs are numbered from 1, and held at the gate. The result is valid until the next is submitted.
    Job& submit(const Person& person, const JobRequest& request);
    Decisions pass_at(Time time, std::optional<Time> last_seen = {});
    // As the plugin would, gives each job the grant in its order.
    void deliver_grants(const Decisions& decisions);
    // Runs a pass, which must release the job, and starts it as Slurm would.
    void start(Job& job);

    // In SU, over all periods: by a member, and by the pool.
    double spent(const Person& person) const;
    double spent() const;

    Config config;
    Observation seen{small_cluster()};
    Assessments assessments;
    Time now = monday;
    bool seen_in_part = false;
    Store store{Database(":memory:")};
    LedgerCache ledger;
    Memory memory;
    app::State app_state;

private:
    Directory people_;
};

// All that the ledger holds, as text to compare.
std::string contents(const LedgerCache& ledger);

} // namespace gpuresv::test
