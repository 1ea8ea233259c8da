// One attempt of one job on managed GPUs, from its release to its end.
#pragma once

#include "common/model/reservation.h"
#include "common/model/run_state.h"

namespace gpuresv {

// A stretch of a job's guarantee, and the reservation that covers it.
struct Link {
    ReservationId reservation{};
    // The booking whose room it takes: the reservation itself, the quota under a lease, or none.
    ReservationId booking{};
    Interval span;

    bool is_lease() const { return reservation != booking; }
    static void fields(auto& self, auto&& field) {
        field("reservation", self.reservation);
        field("booking", self.booking);
        field("span", self.span);
    }
};

struct Run : LifeCycle {
    RunId id{};
    JobId job;
    int attempt = 0;
    // The same for all components of a heterogeneous job, else 0.
    std::uint32_t leader = 0;
    // When it was released, and once it runs, when it started.
    Time since;
    Time limit_end;
    // Up to when it asked to be guaranteed.
    Time runtime_end;
    bool limit_was_raised = false;
    Placement placement;
    // What it pays for. Before it starts, `placement` may hold more.
    GpuCounts gpus;
    Payer payer;

    bool best_effort = false;
    // It chose to overstay, so waiting leases may reclaim from it.
    bool yields = false;
    bool no_overstay = false;
    bool exclusive_user = false;
    // Set if its partition or QOS lets Slurm preempt it: when its PreemptExemptTime ends.
    std::optional<Time> preemptable_from;
    // Until it runs, the bits of those whom Slurm may preempt for it.
    std::uint32_t preempts = 0;
    // Of its own --signal.
    std::optional<Duration> signal_lead;

    // The present and future links, without gaps. Empty while it overstays.
    std::vector<Link> chain;
    Time guarantee;
    // What an overstay is charged to: the reservation that it last ran in, with that one's start and payer.
    ReservationId last{};
    Time last_start;
    bool last_was_booking = false;
    bool last_was_team = false;
    Time overstay_billed;

    // The longest guarantee that has been cut off it. The job shows that until its next update.
    Time revoked_guarantee;

    // A lease on guaranteed GPUs does not count.
    bool on_lease() const { return !chain.empty() && chain.front().booking == ReservationId::none; }
    // Whether it is to be in another booking at some time in `span`. If it leaves that one, its place is not freed,
    // because that booking keeps its whole share.
    bool is_in_other_booking(ReservationId booking, Interval span) const {
        return std::any_of(chain.begin(), chain.end(), [&](const Link& link) {
            return link.booking != ReservationId::none && link.booking != booking && link.span.overlaps(span);
        });
    }
    // A job in a booking has its GPUs for as long as that lasts, whatever its partition.
    bool is_preemptable() const {
        return preemptable_from && std::all_of(chain.begin(), chain.end(),
                                               [](const Link& link) { return link.booking == ReservationId::none; });
    }
    // Up to when nothing displaces it. A preemptable job pays for its lease as usual, but that is no guarantee.
    Time safe_until() const {
        return is_preemptable() ? std::min(guarantee, preemptable_from.value_or(never)) : guarantee;
    }
    bool yields_to_leases() const { return yields && (chain.empty() || !is_preemptable()); }
    // It asked for that, and its time limit does not end it first.
    bool stops_at_guarantee() const { return no_overstay && limit_end > guarantee + 1s; }
    // The reservation that it is in, or was in last.
    ReservationId reservation() const { return chain.empty() ? last : chain.front().reservation; }
    // The earliest that a stop may begin, given a warning now where that would make it sooner.
    Time stoppable_from(const Config& config, Time now) const;

    // How long before SIGTERM it is to get its own --signal.
    Duration granted_lead(const Config& config) const { return std::min(signal_lead.value_or(0s), config.notice); }
    // When its own --signal is due, if SIGTERM is planned for `sigterm`.
    Time signal_time(const Config& config, Time sigterm) const;
    // The earliest that SIGTERM may follow that signal, which is sent now if it has not been.
    Time sigterm_from(const Config& config, Time now) const {
        return signalled().value_or(now) + std::min(granted_lead(config), config.grace);
    }

    static void fields(auto& self, auto&& field) {
        field("id", self.id);
        field("job", self.job);
        field("attempt", self.attempt);
        field("leader", self.leader);
        LifeCycle::fields(self, field);
        field("since", self.since);
        field("limit_end", self.limit_end);
        field("runtime_end", self.runtime_end);
        field("limit_was_raised", self.limit_was_raised);
        field("placement", self.placement);
        field("gpus", self.gpus);
        field("payer", self.payer);
        field("best_effort", self.best_effort);
        field("yields", self.yields);
        field("no_overstay", self.no_overstay);
        field("exclusive_user", self.exclusive_user);
        field("preemptable_from", self.preemptable_from);
        field("preempts", self.preempts);
        field("signal_lead", self.signal_lead);
        field("chain", self.chain);
        field("guarantee", self.guarantee);
        field("last", self.last);
        field("last_start", self.last_start);
        field("last_was_booking", self.last_was_booking);
        field("last_was_team", self.last_was_team);
        field("overstay_billed", self.overstay_billed);
        field("revoked_guarantee", self.revoked_guarantee);
    }
};

inline Time Run::stoppable_from(const Config& config, Time now) const {
    const Time noticed = best_effort || evicted() ? now : now + config.notice;
    return std::max(safe_until(), warning() ? std::min(warning()->earliest_stop, noticed) : noticed);
}

inline Time Run::signal_time(const Config& config, Time sigterm) const {
    const Time ahead = sigterm - granted_lead(config);
    // A job that starts within its lead would be killed before it had set up a handler, so it gets half of its time.
    return ahead > since ? ahead : since + (sigterm - since) / 2;
}

} // namespace gpuresv
