// A reservation: what all kinds share, and the details of a booking, a guaranteed quota, a lease or a best-effort job.
#pragma once

#include "common/base/ids.h"
#include "common/model/config.h"

#include <variant>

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

// A reservation keeps the tariff that it was made at, so that a later change of rates cannot skew its refunds.
struct Tariff {
    int gpus = 0;
    Milli rate = 0;
    std::vector<OffPeak> off_peak;

    static void fields(auto& self, auto&& field) {
        field("gpus", self.gpus);
        field("rate", self.rate);
        field("off_peak", self.off_peak);
    }
};
using Pricing = std::vector<Tariff>;

struct BookingShape {
    int nodes = 1;
    // On each node; 0 for the GPUs' share.
    int cpus = 0;
    Megabytes memory = 0;
    std::string constraint;
    // Empty for any that its owner may use.
    std::string partition;

    static void fields(auto& self, auto&& field) {
        field("nodes", self.nodes);
        field("cpus", self.cpus);
        field("memory", self.memory);
        field("constraint", self.constraint);
        field("partition", self.partition);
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

struct Booking {
    std::string name;
    // The first booking of its series.
    ReservationId series{};
    int per_user = 0;
    bool keep = false;
    // Nothing while a job uses it or waits for it.
    std::optional<Time> idle_since;
    bool was_used = false;
    std::optional<Time> no_show_warned;
    // The bookings that a reservation app has replaced by this one. Jobs may still name those.
    std::vector<ReservationId> predecessors;

    static void fields(auto& self, auto&& field) {
        field("name", self.name);
        field("series", self.series);
        field("per_user", self.per_user);
        field("keep", self.keep);
        field("idle_since", self.idle_since);
        field("was_used", self.was_used);
        field("no_show_warned", self.no_show_warned);
        field("predecessors", self.predecessors);
    }
};

// A workspace's guaranteed_gpus. It is like a team booking that never ends, but its jobs pay by leases that draw on it.
struct GuaranteedQuota {
    static void fields(auto& /*self*/, auto&& /*field*/) {}
};

// Who holds a lease or a best-effort admission: a job of this cluster, or the controller of another.
struct Holder {
    std::optional<JobId> job;
    // That controller's idempotency key, and its own words.
    std::string remote_key;
    std::string notes;

    static void fields(auto& self, auto&& field) {
        field("job", self.job);
        field("remote_key", self.remote_key);
        field("notes", self.notes);
    }
};

struct Lease : Holder {
    // Its job starts once the overstayers on its nodes are gone. Until then the lease holds those nodes, unbilled.
    bool provisional = false;
};

struct BestEffort : Holder {};

struct Reservation {
    enum class State { live, ended, cancelled, no_show };
    enum class Waived { nothing, member, member_and_pool };
    // As the ledger stores it. There a quota is a booking that is marked "standing".
    enum class Kind { booking, lease, best_effort };
    using Details = std::variant<Booking, GuaranteedQuota, Lease, BestEffort>;

    ReservationId id{};
    Details details;
    State state = State::live;
    Payer payer;
    GpuCounts gpus;
    Interval span;
    Time created;
    // When it was cancelled or released, and the reason that an app or another controller gave.
    std::optional<Time> closed;
    std::string cancel_reason;

    Pricing pricing;
    // The price of its time. A lease is billed only once its job runs.
    Su cost{};
    bool billed = false;
    Su penalty{};
    Waived waived = Waived::nothing;
    // What a reservation app charges for it. Nothing is charged here then.
    std::optional<Su> app_cost;

    BookingShape shape;
    // The nodes that it holds by itself, so none for the lease of a job that runs. A degraded booking holds too few.
    Placement placement;
    std::vector<Loss> losses;

    Kind kind() const;
    // A quota counts too, because jobs are matched to both alike.
    bool is_booking() const { return kind() == Kind::booking; }
    bool is_quota() const { return std::holds_alternative<GuaranteedQuota>(details); }
    bool is_provisional() const { return kind() == Kind::lease && std::get<Lease>(details).provisional; }
    bool is_remote() const { return !holder().remote_key.empty(); }
    // These two are empty for the other kinds, except that a quota is always kept.
    const Booking& booking() const;
    const Holder& holder() const;
    // These two throw for the other kinds.
    Booking& edit_booking() { return std::get<Booking>(details); }
    Holder& edit_holder();

    const std::string& gpu_class() const { return gpus.front().gpu_class; }
    int gpu_total() const { return total_of(gpus); }
    bool degraded(Time now) const;
    // Whether --reservation=`name` means this booking.
    bool answers_to(const std::string& name) const;
    // Whether the jobs of `user` in `workspace` may use it.
    bool serves(Uid user, const std::string& workspace) const;
    // What its payer is charged in all.
    Su total_cost() const;
    // "booking 12", "lease 13".
    std::string title() const;
    // "booking 12 (2 medium GPUs, 2027-01-05 09:00 to 17:00 UTC)".
    std::string summary(const Zone& zone) const;

    static Details empty_details(Kind kind);

    template <class Self> static void fields(Self& self, auto&& field) {
        auto kind = self.kind();
        bool is_quota = self.is_quota();
        field("id", self.id);
        field("kind", kind);
        field("standing", is_quota);
        field("state", self.state);
        field("payer", self.payer);
        field("gpus", self.gpus);
        field("span", self.span);
        field("created", self.created);
        field("closed", self.closed);
        field("cancel_reason", self.cancel_reason);
        field("pricing", self.pricing);
        field("cost", self.cost);
        field("billed", self.billed);
        field("penalty", self.penalty);
        field("waived", self.waived);
        field("app_cost", self.app_cost);
        field("shape", self.shape);
        field("placement", self.placement);
        field("losses", self.losses);
        if constexpr (!std::is_const_v<Self>)
            self.details = is_quota && kind == Kind::booking ? GuaranteedQuota{} : empty_details(kind);
        std::visit([&](auto& details) { std::decay_t<decltype(details)>::fields(details, field); }, self.details);
        // The ledger marks a provisional lease only by its having both a job and nodes.
        if constexpr (!std::is_const_v<Self>)
            if (auto* lease = std::get_if<Lease>(&self.details))
                lease->provisional = lease->job && !self.placement.empty();
    }
};

} // namespace gpuresv
