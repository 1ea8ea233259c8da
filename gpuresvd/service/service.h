// The daemon's state, behind one lock. The loop and the HTTP handlers never call Slurm while they hold it.
#pragma once

#include "common/app/backend.h"
#include "common/base/clock_watch.h"
#include "common/decide/decide.h"
#include "common/doctor/diagnosis.h"
#include "common/store/history.h"
#include "common/store/store.h"
#include "gpuresvd/service/loop_trigger.h"
#include "gpuresvd/service/metrics.h"
#include "gpuresvd/service/notify_command.h"
#include "gpuresvd/service/people.h"
#include "gpuresvd/service/publisher.h"

#include <atomic>
#include <mutex>

namespace gpuresv {

// A second connection to the real ledger, for keys and for controllers' lists, which the loop does not wait for.
// Safe to use from any thread. `work` may call the Service, but a Service transaction that came here could deadlock.
class LedgerConnection {
public:
    explicit LedgerConnection(const std::string& path) : database_(path) {}

    auto with(const auto& work) {
        const std::lock_guard lock(mutex_);
        return work(database_);
    }

private:
    std::mutex mutex_;
    Database database_;
};

// What a pass or a call works with while it holds the lock.
struct Transaction : World {
    LedgerCache& ledger;
    Memory& memory;
    app::State& app;
    History history;
    Receipts receipts;
    Time observed_at;
    // The problems that are not mended yet, by their subjects.
    const std::map<std::string, std::string>& problems;
    // A call that sets this has it stored together with its changes.
    std::optional<Receipt> receipt;

    // Draws the calendar, which takes time in proportion to the reservations.
    Schedule schedule() const { return {*this, ledger, memory.plans}; }
};

class Service {
public:
    Service(const StateFolder& folder, Config config);

    std::shared_ptr<const Config> config();
    void reconfigure(Config config);

    // Runs `work`, and stores its changes before it returns. If either throws, nothing has changed.
    void transact(const std::function<void(Transaction&)>& work);
    // Runs `work`, and rolls back whatever it has changed in the ledger.
    void inspect(const std::function<void(Transaction&)>& work);

    // `refusals` are the releases of the last pass that Slurm refused. A pass in observe mode switches
    // to the trial ledger. Until a pass in another mode, all calls use that ledger too, and nobody is notified.
    Decisions pass(std::shared_ptr<const Observation> seen, std::map<JobId, std::string> refusals, Mode mode,
                   bool seen_in_part = false, std::shared_ptr<const Assessments> assessments = {});
    Mode mode() const { return mode_; }
    const StateFolder& folder() const { return folder_; }

    // Returns whether the last pass succeeded on this very observation, and nothing has changed since. If so, its jobs
    // count as seen again.
    bool confirm_unchanged(const Observation& seen);
    bool has_open_booking(Uid user, const std::string& account);

    void with_app(const std::function<void(app::State&)>& work);

    std::string backup() const;
    void restore(const std::string& image);

    // Logs a problem when it is new, and shows it in `gpuresv status`. "" clears it.
    void report(const std::string& subject, const std::string& problem);

    // Keeps the faults that `gpuresv doctor` would find, and logs each when it is new.
    void report(std::vector<Fault> faults);
    std::vector<Fault> faults();

    LoopTrigger loop_trigger;
    People people;
    Metrics metrics;

private:
    enum class Keep { changes, nothing };

    void transact_locked(const std::function<void(Transaction&)>& work, Keep keep);
    void change_mode(Mode mode);
    void load_ledger(Store& store);
    void require_sound_clock(Time now);
    void store_changes(Time now, const std::optional<Receipt>& receipt);
    void announce(const Event& event);
    void report_locked(const std::string& subject, const std::string& problem);

    // Requests queue here first, so that the loop competes with only one of them for `mutex_`.
    std::mutex request_queue_;
    std::mutex mutex_;
    StateFolder folder_;
    std::shared_ptr<const Config> config_;
    // These settings apply while another controller uses the bookings, because only it can tell a no-show.
    Config config_without_no_shows_;
    std::atomic<Mode> mode_ = Mode::enforce;
    Store store_;
    LedgerCache ledger_;
    Memory memory_;
    app::State app_;
    std::shared_ptr<const Observation> seen_;
    std::shared_ptr<const Assessments> assessments_;
    // Something has changed since the last pass, or that pass could not store or publish its changes.
    bool needs_pass_ = true;
    Time observed_at_;
    ClockWatch clock_;
    Time stored_at_;
    Time pruned_at_;
    std::map<std::string, std::string> problems_;
    std::vector<Fault> faults_;
    Publisher publisher_;
    NotifyCommand notify_command_;
};

} // namespace gpuresv
