#include "gpuresvd/service/service.h"

#include "common/store/keys.h"
#include "gpuresvd/service/log.h"
#include "gpuresvd/service/record_json.h"
#include "gpuresvd/service/remote_leases.h"

#include <fmt/core.h>

namespace gpuresv {
namespace {

// How far the time of the last observation may lag on disk while jobs run. A job that ends while the daemon is down,
// and that Slurm forgets before it is back, is charged only up to that time.
constexpr Duration last_seen_step = 1min;

Store open_backup(const std::string& image) {
    try {
        return Store::from_backup(image);
    } catch (const std::exception& error) {
        throw denied("bad_backup", fmt::format("Nothing was restored: {}.", error.what()));
    }
}

Config without_no_shows(Config config) {
    config.no_show = config.idle_release = forever;
    return config;
}

// A reservation app would charge for a trial's leases.
Config without_app(Config config) {
    config.app.reset();
    config.default_workspace = Config{}.default_workspace;
    return config;
}

// With no ledger or no clock nothing can be decided, but waiting jobs can be told so.
Decisions while_unavailable(const Observation& seen, const std::string& cause) {
    const auto column = service_unavailable(cause).column();
    Decisions decisions{.fences = seen.fences, .guards = seen.guards};
    for (const auto& job : seen.jobs) {
        if (job.state && job.phase == Job::Phase::pending && !job.state->grant && job.state->hold == Hold::none &&
            job.reason != column)
            decisions.orders.push_back({job.id,
                                        job.record,
                                        {.kind = Order::Kind::explain, .attempt = job.attempt, .reason = column},
                                        job.user});
    }
    return decisions;
}

} // namespace

Service::Service(const StateFolder& folder, Config config)
    : folder_(folder), config_(std::make_shared<const Config>(std::move(config))),
      config_without_no_shows_(without_no_shows(*config_)), store_(Store::open(folder.ledger())),
      ledger_(store_.load()), observed_at_(store_.last_seen()), clock_(observed_at_), publisher_(folder) {
    metrics.start_from(ledger_);
}

std::shared_ptr<const Config> Service::config() {
    const std::lock_guard lock(mutex_);
    return config_;
}

void Service::reconfigure(Config config) {
    people.forget();
    const std::lock_guard lock(mutex_);
    config_ = std::make_shared<const Config>(std::move(config));
    config_without_no_shows_ = without_no_shows(*config_);
    publisher_.start_over();
    clock_.trust();
}

void Service::report(const std::string& subject, const std::string& problem) {
    const std::lock_guard lock(mutex_);
    report_locked(subject, problem);
}

void Service::report(std::vector<Fault> faults) {
    const std::lock_guard lock(mutex_);
    for (const auto& fault : faults)
        if (!contains(faults_, fault))
            log(fmt::format("{}: {} See 'gpuresv doctor'.", fault.code, fault.problem));
    faults_ = std::move(faults);
}

std::vector<Fault> Service::faults() {
    const std::lock_guard lock(mutex_);
    return faults_;
}

void Service::report_locked(const std::string& subject, const std::string& problem) {
    if (problem.empty()) {
        if (problems_.erase(subject) > 0)
            log(subject + ": all is well again");
    } else if (std::exchange(problems_[subject], problem) != problem) {
        log(subject + ": " + problem);
    }
}

void Service::announce(const Event& event) {
    if (!is_notified(event.code))
        return;
    log(fmt::format("{}: {}", name_of(event.code), event.message));
    if (!config_->notify_command.empty())
        notify_command_.post(config_->notify_command, event_json(event)
                                                              .set("user", people.last_known(event.user)->name)
                                                              .set("workspace", event.workspace)
                                                              .dump() +
                                                          '\n');
}

void Service::store_changes(Time now, const std::optional<Receipt>& receipt) {
    if (!receipt && ledger_.changes().empty() &&
        (ledger_.runs().empty() || std::chrono::abs(now - stored_at_) < last_seen_step))
        return;
    try {
        store_.save(ledger_, observed_at_, receipt);
    } catch (const std::exception& error) {
        report_locked("ledger", error.what());
        throw unavailable(fmt::format("The ledger cannot be written, so nothing was changed: {}. Try again, or {}.",
                                      error.what(), config_->ask_staff()));
    }
    stored_at_ = now;
    report_locked("ledger", "");
    // The change has been made, whatever happens from here on.
    try {
        if (mode_ != Mode::observe) {
            metrics.count_changes(ledger_, *seen_);
            for (const auto& event : ledger_.changes().events)
                announce(event);
        }
        publisher_.publish_changes(ledger_);
    } catch (const std::exception& error) {
        report_locked("snapshot", error.what());
    }
}

void Service::require_sound_clock(Time now) {
    const auto doubt = clock_.doubt(now, time_since_boot());
    report_locked("clock", doubt.empty() ? "" : doubt + " Set it right, or reload gpuresvd if it is right.");
    if (!doubt.empty())
        throw unavailable(fmt::format("{} Nothing was changed. Try again later, or {}.", doubt, config_->ask_staff()));
}

void Service::transact_locked(const std::function<void(Transaction&)>& work, Keep keep) {
    if (!seen_)
        throw unavailable("gpuresv has not heard from slurmctld yet. Try again shortly.");
    std::map<Uid, std::shared_ptr<const Person>> met;
    const Directory directory = [&](Uid user) -> const Person& {
        auto& person = met[user];
        return *(person ? person : person = people.last_known(user));
    };
    const auto trial = mode_ == Mode::observe && config_->app ? std::optional(without_app(*config_)) : std::nullopt;
    // Where an app is the ledger, a key that writes is that app's, for its pushes.
    const bool serves_a_controller = !config_->app && Keys(store_.database()).serve_a_controller();
    const auto& config = trial ? *trial : serves_a_controller ? config_without_no_shows_ : *config_;
    Transaction transaction{{config, *seen_, directory, current_time(), false, mode_, assessments_.get()},
                            ledger_,
                            memory_,
                            app_,
                            History(store_.database()),
                            Receipts(store_.database()),
                            observed_at_,
                            problems_};
    if (keep == Keep::changes)
        require_sound_clock(transaction.now);
    try {
        work(transaction);
        if (keep == Keep::nothing)
            return ledger_.roll_back();
        store_changes(transaction.now, transaction.receipt);
        ledger_.commit();
    } catch (...) {
        ledger_.roll_back();
        throw;
    }
}

void Service::transact(const std::function<void(Transaction&)>& work) {
    const std::lock_guard queued(request_queue_);
    const std::lock_guard lock(mutex_);
    needs_pass_ = true;
    transact_locked(work, Keep::changes);
}

void Service::inspect(const std::function<void(Transaction&)>& work) {
    const std::lock_guard queued(request_queue_);
    const std::lock_guard lock(mutex_);
    transact_locked(work, Keep::nothing);
}

bool Service::confirm_unchanged(const Observation& seen) {
    const std::lock_guard lock(mutex_);
    if (&seen != seen_.get() || needs_pass_)
        return false;
    const Time last_seen = std::exchange(observed_at_, current_time());
    try {
        // An empty transaction stores the time of the observation, when that is due.
        transact_locked([](Transaction&) {}, Keep::changes);
        return true;
    } catch (const Refusal&) {
        observed_at_ = last_seen;
        return false;
    }
}

bool Service::has_open_booking(Uid user, const std::string& account) {
    const std::lock_guard lock(mutex_);
    const auto bookings = ledger_.bookings_for(user, config_->workspace_of(account));
    return std::any_of(bookings.begin(), bookings.end(),
                       [now = current_time()](const Reservation* booking) { return booking->span.contains(now); });
}

void Service::load_ledger(Store& store) {
    auto ledger = store.load();
    observed_at_ = store.last_seen();
    ledger_ = std::move(ledger);
    memory_ = {};
    app_ = {};
    needs_pass_ = true;
    publisher_.start_over();
}

void Service::change_mode(Mode mode) {
    // The app's state is kept, because it holds the leases that are still to be given back.
    auto outbox = app_;
    if (mode == Mode::observe || mode_ == Mode::observe) {
        // It is read before the switch, or a failure would leave one ledger's records to be written into the other.
        auto store = Store::open(mode == Mode::observe ? folder_.trial_ledger() : folder_.ledger());
        load_ledger(store);
        store_ = std::move(store);
    }
    memory_ = {};
    app_ = std::move(outbox);
    mode_ = mode;
    log("the mode is now " + name_of(mode));
}

Decisions Service::pass(std::shared_ptr<const Observation> seen, std::map<JobId, std::string> refusals, Mode mode,
                        bool seen_in_part, std::shared_ptr<const Assessments> assessments) {
    std::set<Uid> users;
    for (const auto& job : seen->jobs)
        if (job.state && users.insert(job.user).second)
            people.last_known(job.user);
    people.catch_up();

    const std::lock_guard lock(mutex_);
    if (mode != mode_)
        change_mode(mode);
    seen_ = std::move(seen);
    assessments_ = std::move(assessments);
    needs_pass_ = false;
    memory_.start_failures.refusals = std::move(refusals);
    const Time last_seen = std::exchange(observed_at_, current_time());
    Decisions decisions;
    try {
        transact_locked(
            [&](Transaction& transaction) {
                transaction.seen_in_part = seen_in_part;
                if (transaction.config.app)
                    transaction.ledger.number_from(app::first_own_id);
                const Time next_expiry = end_expired_remote_leases(transaction, transaction.ledger);
                decisions =
                    decide(transaction, ledger_, *app::backend_for(transaction.config, app_), memory_, last_seen);
                decisions.wake_at = std::min(decisions.wake_at, next_expiry);
            },
            Keep::changes);
    } catch (const Refusal&) {
        observed_at_ = last_seen;
        needs_pass_ = true;
        memory_.reasons.by_job.clear();
        app_.disown_pass();
        return while_unavailable(*seen_, problems_.contains("clock") ? "the controller's clock has jumped"
                                                                     : "the ledger cannot be written");
    }
    report_locked("the reservation app's list", app_.gap);
    report_locked("nodes", memory_.bookings_at_risk);
    report_locked("maintenance", join(memory_.conflicts, " "));
    try {
        publisher_.publish(*config_, seen_->cluster, ledger_);
        if (observed_at_ - pruned_at_ >= std::min<Duration>(1h, config_->event_retention))
            store_.prune_events((pruned_at_ = observed_at_) - config_->event_retention);
        report_locked("snapshot", "");
    } catch (const std::exception& error) {
        needs_pass_ = true;
        report_locked("snapshot", error.what());
    }
    return decisions;
}

void Service::with_app(const std::function<void(app::State&)>& work) {
    const std::lock_guard lock(mutex_);
    needs_pass_ = true;
    work(app_);
}

// It opens a connection of its own, so that the loop goes on meanwhile.
std::string Service::backup() const try {
    auto image = Database(folder_.ledger()).image();
    // The image is checked, because a damaged backup might take the place of a good one.
    Store::from_backup(image);
    return image;
} catch (const Damage& damage) {
    throw unavailable(fmt::format("The ledger is damaged, so no backup was made: {}.", damage.what()));
}

void Service::restore(const std::string& image) {
    auto backup = open_backup(image);
    const std::lock_guard lock(mutex_);
    if (mode_ == Mode::observe)
        throw denied("observing", "Nothing was restored: gpuresv only observes, and uses a copy of the ledger. Run "
                                  "'gpuresv admin disable' first.");
    replace_file(folder_.ledger() + ".before-restore", store_.database().image(), {}, Durability::synced);
    store_.restore(backup);
    load_ledger(store_);
    log("the ledger was restored from a backup");
}

} // namespace gpuresv
