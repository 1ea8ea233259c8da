// A booking, a lease or a best-effort admission.
#pragma once

#include "common/base/ids.h"
#include "common/charges/price.h"

namespace gpuresv {

struct Payer {
    std::string workspace;
    Uid user{};
    std::string user_name;
    // The pool alone pays. Otherwise a cost counts against both the member's budget and the pool.
    bool team = false;

    static void fields(auto& self, auto&& field) {
        field("workspace", self.workspace);
        field("uid", self.user);
        field("user", self.user_name);
        field("team", self.team);
    }
};

struct BookingShape {
    int nodes = 1;
    // On each node; 0 for the GPUs' share.
    int cpus = 0;
    Megabytes memory = 0;
    std::string constraint;

    static void fields(auto& self, auto&& field) {
        field("nodes", self.nodes);
        field("cpus", self.cpus);
        field("memory", self.memory);
        field("constraint", self.constraint);
    }
};

// GPUs that a booking does not get, and does not pay for.
struct Loss {
    Interval span;
    int gpus = 0;

    bool operator==(const Loss&) const = default;
    static void fields(auto& self, auto&& field) {
        field("span", self.span);
        field("gpus", self.gpus);
    }
};

struct Reservation {
    enum class Kind { booking, lease, best_effort };
    enum class State { live, ended, cancelled, no_show };
    enum class Waived { nothing, member, member_and_pool };

    ReservationId id{};
    Kind kind = Kind::booking;
    State state = State::live;
    Payer payer;
    GpuCounts gpus;
    Interval span;
    Time created;
    // When it was cancelled or released.
    std::optional<Time> closed;

    Pricing pricing;
    // The price of its time. A lease is billed only once its job runs.
    Su cost{};
    bool billed = false;
    Su penalty{};
    Waived waived = Waived::nothing;
    // What a reservation app charges for it. Nothing is charged here then.
    std::optional<Su> app_cost;

    // Of a lease or a best-effort admission.
    std::optional<JobId> job;

    // The rest is a booking's.
    std::string name;
    // The first booking of its series.
    ReservationId series{};
    BookingShape shape;
    // Holds fewer GPUs than `gpus` while the booking is degraded.
    Placement placement;
    std::vector<Loss> losses;
    int per_user = 0;
    bool keep = false;
    // A workspace's guaranteed_gpus: it never ends, and its jobs pay by leases that draw on it.
    bool standing = false;
    // Nothing while a job uses it or waits for it.
    std::optional<Time> idle_since;
    bool was_used = false;
    std::optional<Time> no_show_warned;

    // The idempotency key of a lease or an admission that another cluster's controller took. Such a one has no job
    // here, so it holds its GPUs by a `placement` of its own.
    std::string remote_key;
    // That controller's words.
    std::string notes;
    std::string cancel_reason;

    // What a reservation app has superseded by this booking, one after the other. Jobs may still name those.
    std::vector<ReservationId> predecessors;

    bool is_remote() const { return !remote_key.empty(); }
    bool is_booking() const { return kind == Kind::booking; }
    const std::string& gpu_class() const { return gpus.front().gpu_class; }
    int gpu_total() const { return total_of(gpus); }
    bool degraded(Time now) const;
    // Whether --reservation=`name` means this booking.
    bool answers_to(const std::string& name) const;
    // Whether the jobs of `user` in `workspace` may use it.
    bool serves(Uid user, const std::string& workspace) const;
    // Of a part of its time, less what it has lost there.
    Su price_of(Interval part, const Zone& zone) const;
    // What its payer is charged in all.
    Su total_cost() const;
    // "booking 12", "lease 13".
    std::string title() const;
    // "booking 12 (2 medium GPUs, 2027-01-05 09:00 to 17:00 UTC)".
    std::string summary(const Zone& zone) const;

    static void fields(auto& self, auto&& field) {
        field("id", self.id);
        field("kind", self.kind);
        field("state", self.state);
        field("payer", self.payer);
        field("gpus", self.gpus);
        field("span", self.span);
        field("created", self.created);
        field("closed", self.closed);
        field("pricing", self.pricing);
        field("cost", self.cost);
        field("billed", self.billed);
        field("penalty", self.penalty);
        field("waived", self.waived);
        field("app_cost", self.app_cost);
        field("job", self.job);
        field("name", self.name);
        field("series", self.series);
        field("shape", self.shape);
        field("placement", self.placement);
        field("losses", self.losses);
        field("per_user", self.per_user);
        field("keep", self.keep);
        field("standing", self.standing);
        field("idle_since", self.idle_since);
        field("was_used", self.was_used);
        field("no_show_warned", self.no_show_warned);
        field("remote_key", self.remote_key);
        field("notes", self.notes);
        field("cancel_reason", self.cancel_reason);
        field("predecessors", self.predecessors);
    }
};

} // namespace gpuresv
