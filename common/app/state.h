// What the passes and the thread that calls a reservation app leave for each other. None of it is stored: after a
// crash, the app's list and the idempotency keys make up for it.
#pragma once

#include "common/base/refusal.h"
#include "common/model/reservation.h"

#include <map>
#include <set>

namespace gpuresv::app {

// A reservation has the app's number. Those that the app does not know are numbered from here.
inline constexpr std::int64_t first_own_id = 1'000'000'000;
inline bool knows(ReservationId id) { return id != ReservationId::none && format_as(id) < first_own_id; }

// A lease begins when the app grants it. One whose answer came later than this is given back and asked for anew.
inline constexpr Duration longest_delay = 30s;

struct Row {
    // Live or cancelled, and without nodes.
    Reservation reservation;
    ReservationId continued_from{};
};

// Bookings, and the leases that this cluster took.
struct Listing {
    enum class Scope { everyone, one_user, some_rows };

    Scope scope = Scope::some_rows;
    Uid user{};
    std::vector<Row> rows;
    // Also of the rows that were passed over, as for an unknown user.
    std::set<ReservationId> listed;
    // Rows that were pushed or cancelled since it was asked for, and that it may show as they were before.
    std::set<ReservationId> overtaken;
    // The jobs that already waited when it was asked for.
    std::set<std::uint32_t> jobs;
};

struct Backoff {
    Time until;
    Duration length{};

    void lengthen(Time now, Duration longest) { until = now + (length = std::min(std::max(1s, length * 2), longest)); }
};

struct Terms {
    Uid user{};
    std::string user_name;
    std::string workspace;
    std::string gpu_class;
    int gpus = 0;
    // 0 for best-effort.
    Duration length{};

    auto operator<=>(const Terms&) const = default;
};

struct Ask {
    JobId job;
    // The same until the app has answered with a row.
    std::string key;
    Terms terms;
    Time job_waits_since;
    Time since;
    bool wanted = true;
};

// With both, the lease is of no use and must be given back.
struct Answer {
    Ask ask;
    std::optional<Reservation> lease;
    std::optional<Refusal> refusal;
};

struct HeldLease {
    Reservation lease;
    Terms terms;
    Time since;
    bool wanted = false;
};

struct Denial {
    Refusal refusal;
    Backoff retry;
    bool retried = false;
};

struct Cancellation {
    // As it ended here.
    Reservation reservation;
    std::string reason;
    Time expires;
    Backoff retry;
};

struct OverstayReport {
    ReservationId reservation{};
    int gpus = 0;
    Interval span;
    std::string end_reason;
    Backoff retry;
};

// Which of the overstayers on a node should go.
struct Question {
    struct Candidate {
        RunId run{};
        JobId job;
        std::string user_name;
        ReservationId reservation{};
        int gpus = 0;

        auto operator<=>(const Candidate&) const = default;
    };

    std::string gpu_class;
    int gpus_needed = 0;
    std::vector<Candidate> candidates;

    auto operator<=>(const Question&) const = default;
};

// A job whose owner may have booked since the last poll.
struct NewJob {
    Uid user{};
    std::string user_name;
    bool names_a_booking = false;
    Time since;
};

struct State {
    // From the thread. `trouble` is why the last poll failed.
    std::string trouble;
    Time polled_at;
    std::map<std::int64_t, std::string> class_labels;
    std::vector<Listing> listings;
    std::vector<Answer> answers;
    // With their final cost.
    std::vector<Reservation> cancelled;
    // Since the thread's last fetch began.
    std::set<ReservationId> pushed;

    // From the passes. The thread removes, or answers, what it has dealt with.
    std::optional<Time> poll_wanted;
    std::map<std::uint32_t, NewJob> new_jobs;
    std::map<JobId, Ask> asks;
    std::map<ReservationId, Cancellation> cancellations;
    std::map<std::string, OverstayReport> overstays;
    std::map<Question, std::optional<std::set<RunId>>> questions;

    // The passes' own.
    std::set<std::uint32_t> checked_jobs;
    std::map<JobId, int> rows_taken;
    std::map<JobId, HeldLease> held;
    std::map<Terms, Denial> denials;
    // Bookings that only a push has shown, that a poll has left out, and that could not grow as the app has it.
    std::set<ReservationId> unconfirmed;
    std::map<ReservationId, Time> missing;
    std::set<ReservationId> cut_short;
    // Why the last poll is taken to be incomplete.
    std::string gap;

    const std::string& problem() const { return trouble.empty() ? gap : trouble; }

    // After a pass that was not stored, and has lost what it took from here. Nothing more is leased for it, the same
    // keys bring its leases again, and nothing rests on the lists that it read.
    void disown_pass() {
        asks.clear();
        rows_taken.clear();
        checked_jobs.clear();
        polled_at = {};
    }
};

} // namespace gpuresv::app
