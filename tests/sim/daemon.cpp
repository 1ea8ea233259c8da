#include "tests/sim/daemon.h"

#include "common/app/backend.h"
#include "common/ledger/changes.h"

#include <fmt/core.h>

namespace gpuresv::sim {
namespace {

// In one second. More means that orders undo each other.
constexpr int most_passes = 50;
// The longest that gpuresvd leaves a part of a long queue unread.
constexpr Duration longest_unread = 40s;

// 64-bit FNV-1a, which is the same on every platform.
std::uint64_t hash = 0xcbf29ce484222325;

void add_to_digest(const auto&... parts) {
    for (const unsigned char byte : (fmt::format("{}|", parts) + ...))
        hash = (hash ^ byte) * 0x100000001b3;
}

void add_changes_to_digest(const LedgerCache::Changes& changes) {
    for (const auto& event : changes.events)
        add_to_digest(to_unix(event.time), event.job.value_or(JobId{}).text(), event.reservation, name_of(event.code),
                      event.message);
    for (const auto& entry : changes.entries)
        add_to_digest(to_unix(entry.time), entry.reservation, entry.payer.user, to_unix(entry.period),
                      parts(entry.member), parts(entry.pool), entry.what);
    for (const auto& use : changes.uses)
        add_to_digest(static_cast<int>(use.kind), use.payer.user, to_unix(use.span.start), to_unix(use.span.end),
                      use.gpus);
}

void add_decisions_to_digest(const Decisions& decisions, Time now) {
    for (const auto& order : decisions.orders)
        add_to_digest(to_unix(now), order.job.text(), order_text(order.order));
    for (const auto& fence : decisions.fences)
        add_to_digest(fence.node, to_unix(fence.span.start), to_unix(fence.span.end), fence.cores);
}

// Someone with a limit has a QOS of their own name.
Person person_at(const Site& site, Uid user) {
    Person person{
        .uid = user, .name = user_name(user), .administrator = user == administrator, .groups = Site::groups_of(user)};
    if (const auto limit = site.gpu_limits.find(user); limit != site.gpu_limits.end())
        person.accounting = {.associations = {{.qos = {person.name}}},
                             .qos = std::make_shared<std::map<std::string, Qos>>(std::map<std::string, Qos>{
                                 {person.name, {.per_user = {{"", limit->second}}, .limits_user = true}}})};
    return person;
}

std::string placement_text(const Placement& placement) {
    Names shares;
    for (const auto& share : placement)
        shares.push_back(fmt::format("{}:{}", share.node, total_of(share.gpus)));
    return join(shares, " ");
}

void print_changes(const LedgerCache& ledger, Time now) {
    const auto time = utc_text(now);
    for (const auto& [id, before] : ledger.changes().reservations)
        if (const auto* booking = ledger.find(id);
            booking && booking->is_booking() && (!before || before->placement != booking->placement))
            fmt::print("{}   {} is on {}\n", time, booking->summary(Zone()), placement_text(booking->placement));
    for (const auto& [id, before] : ledger.changes().runs)
        if (const auto* run = ledger.find(id); !run || !before)
            fmt::print("{}   job {} {} {}\n", time, (run ? *run : *before).job.text(), run ? "goes to" : "has left",
                       placement_text((run ? *run : *before).placement));
    for (const auto& event : ledger.changes().events)
        fmt::print("{}   {}{}: {}\n", time, event.job ? "job " + event.job->text() + " " : "", name_of(event.code),
                   event.message);
}

} // namespace

std::string digest() { return fmt::format("{:016x}", hash); }

Daemon::Daemon(Slurm& cluster)
    : slurm(cluster), directory_([this](Uid user) -> const Person& {
          if (!people_.contains(user))
              people_[user] = person_at(slurm.site, user);
          return people_.at(user);
      }) {
    if (slurm.site.config.app) {
        slurm.witnesses.push_back(&app.emplace(slurm, ledger));
        ledger.number_from(app::first_own_id);
    } else {
        slurm.witnesses.push_back(&promises);
    }
}

void Daemon::commit() {
    if (verbose)
        print_changes(ledger, slurm.now);
    if (!app)
        promises.read(ledger.changes());
    add_changes_to_digest(ledger.changes());
    ledger.commit();
}

bool Daemon::transact(const std::function<void(Schedule&)>& work) {
    if (down_)
        return false;
    try {
        Schedule schedule({slurm.site.config, slurm.observe(), directory_, slurm.now}, ledger, memory_.plans);
        work(schedule);
    } catch (const Refusal& refusal) {
        if (verbose)
            fmt::print("{}   refused: {}\n", utc_text(slurm.now), refusal.what());
        ledger.roll_back();
        return false;
    }
    promises.ledger_changed(ledger.changes());
    commit();
    return true;
}

bool Daemon::book(Uid user, const BookingRequest& request) {
    if (app)
        return app->book(user, request);
    return transact([&](Schedule& schedule) {
        for (const auto id : gpuresv::book(schedule, directory_(user), request))
            promises.booked(id, user, request);
    });
}

void Daemon::change_booking(const std::string& name, const std::function<void(Schedule&, const Reservation&)>& work) {
    for (const auto& [id, booking] : ledger.reservations()) {
        if (booking.booking().name == name) {
            transact([&, &booking = booking](Schedule& schedule) { work(schedule, booking); });
            return;
        }
    }
}

void Daemon::cancel(const std::string& name, bool series, bool by_administrator) {
    if (app)
        return app->cancel(name);
    change_booking(name, [&](Schedule& schedule, const Reservation& booking) {
        const auto& person = directory_(by_administrator ? administrator : booking.payer.user);
        for (const auto& cancelled : gpuresv::cancel(schedule, person, booking, series))
            promises.cancelled(cancelled.id, by_administrator);
    });
}

void Daemon::extend(const std::string& name, Duration more) {
    if (app)
        return app->extend(name, more);
    change_booking(name, [&](Schedule& schedule, const Reservation& booking) {
        gpuresv::extend(schedule, directory_(booking.payer.user), booking, more);
        promises.extended(booking.id, more);
    });
}

void Daemon::adopt(const std::string& name, Uid user) {
    if (app)
        return app->adopt(name, user);
    change_booking(name, [&](Schedule& schedule, const Reservation& booking) {
        gpuresv::adopt(schedule, directory_(user), booking);
        promises.adopted(booking.id, user);
    });
}

void Daemon::extend_job(std::uint32_t number, Duration more) {
    if (app)
        return app->extend_job(number, more);
    for (const auto& [id, run] : ledger.runs()) {
        if (run.job.number == number && run.running()) {
            transact([&, &run = run](Schedule& schedule) {
                const Time until = gpuresv::extend_job(schedule, directory_(run.payer.user), run, more).span.end;
                // A heterogeneous job's guarantee is the shortest of its components'.
                if (run.leader == 0)
                    promises.extended(run.job, until);
            });
            return;
        }
    }
}

// Returns whether another pass must follow.
bool Daemon::apply(const Decisions& decisions) {
    add_decisions_to_digest(decisions, slurm.now);
    slurm.seen.fences = decisions.fences;
    auto crash = decisions.orders.empty() ? std::nullopt : std::exchange(crash_, std::nullopt);
    if (crash) {
        if (verbose)
            fmt::print("{}   the daemon dies\n", utc_text(slurm.now));
        down_ = true;
        memory_ = {};
        app_state_ = {};
        cluster_read_ = {};
        wake_at_ = slurm.now + crash->first;
        promises.daemon_died();
        if (app)
            app->daemon_died();
    }
    bool follow_up = false;
    for (const auto& order : decisions.orders) {
        ordered_.insert(order.user);
        // A refusal of an order that rested on an old reading brings a pass too.
        if (!crash || crash->second.percent(50))
            follow_up =
                ((slurm.apply(order) || stale_until_ < never) && order.order.kind != Order::Kind::explain) || follow_up;
    }
    return follow_up || wake_at_ <= slurm.now;
}

// Every other second, it reads as gpuresvd reads a long queue. Returns whether it has read only a part.
bool Daemon::read_queue() {
    const bool same_nodes = std::exchange(cluster_read_, slurm.seen.cluster) == slurm.seen.cluster;
    const bool in_part = to_unix(slurm.now) % 2 == 0 && slurm.now < std::min(whole_queue_at_, stale_until_) &&
                         same_nodes && slurm.observe_part(ordered_);
    ordered_.clear();
    if (!in_part)
        slurm.observe();
    stale_until_ = slurm.is_seen_as_it_is() ? never : std::min(stale_until_, slurm.now + longest_unread);
    return in_part;
}

bool Daemon::pass() {
    ++passes;
    const auto assessments = slurm.assess();
    const World known{slurm.site.config, slurm.seen, directory_, slurm.now, read_queue(), Mode::enforce, &assessments};
    auto decisions = decide(known, ledger, *app::backend_for(known.config, app_state_), memory_,
                            std::exchange(last_seen_, slurm.now));
    if (bug)
        bug(decisions, ledger, slurm);
    if (app_bug)
        app_bug(app_state_);
    commit();
    if (stale_until_ == never)
        slurm.forget_finished();
    else
        ++stale_passes;
    whole_queue_at_ = decisions.whole_queue_at;
    wake_at_ = std::min(decisions.wake_at, stale_until_);
    const bool follow_up = apply(decisions);
    return (app && !down_ && app->serve(app_state_)) || follow_up;
}

void Daemon::settle() {
    if (down_ && slurm.now >= wake_at_) {
        down_ = false;
        promises.daemon_returned();
    }
    for (int round = 0;; ++round) {
        const bool follow_up = !down_ && pass();
        if (!slurm.schedule() && !follow_up)
            break;
        if (round == most_passes)
            throw std::runtime_error(utc_text(slurm.now) + ": the daemon does not come to rest");
    }
    if (!down_)
        app ? promises.check_jobs(memory_) : promises.check(memory_);
}

Time Daemon::wake_at() const { return app && !down_ ? std::min(wake_at_, app->wake_at(app_state_)) : wake_at_; }

void Daemon::check_at_rest() const {
    promises.check_last_reasons(memory_);
    app ? app->check_all_closed(app_state_) : promises.check_all_closed();
}

} // namespace gpuresv::sim
