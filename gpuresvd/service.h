// The daemon's state, behind one lock. The loop and the HTTP handlers take turns at it, and never call Slurm meanwhile.
#pragma once

#include "common/base/clock_watch.h"
#include "common/decide/decide.h"
#include "common/doctor/fault.h"
#include "common/ledger/history.h"
#include "common/ledger/store.h"
#include "gpuresvd/metrics.h"
#include "gpuresvd/notifier.h"
#include "gpuresvd/people.h"
#include "gpuresvd/publisher.h"

#include <atomic>

namespace gpuresv {

// What one turn has to work with.
struct Desk : World {
    Books& books;
    Memory& memory;
    History history;
    Receipts receipts;
    Time observed_at;
    // What has gone wrong and is not mended yet, by subject.
    const std::map<std::string, std::string>& problems;
    // In force, which is not always the configured one.
    Mode mode;
    // Stored together with the changes.
    std::optional<Receipt> receipt;

    // Draws the calendar, which takes time in proportion to the reservations.
    Board board() const { return {*this, books, memory.plans}; }
};

class Service {
public:
    enum class Keep { changes, nothing };

    Service(const StateFolder& folder, Config config);

    std::shared_ptr<const Config> config();
    void reconfigure(Config config);

    // Runs `work`, and stores its changes before it returns. If either throws, nothing has changed.
    void transact(const std::function<void(Desk&)>& work, Keep keep = Keep::changes);

    // `refusals` are the releases of the last pass that Slurm refused. From a pass that observes until one that does
    // not, everything works on the trial ledger, and nobody is notified.
    Decisions pass(std::shared_ptr<const Observation> seen, std::map<JobId, std::string> refusals, Mode mode,
                   bool seen_in_part = false);
    Mode mode() const { return mode_; }
    const StateFolder& folder() const { return folder_; }

    // Whether the last pass had this very observation, and nothing has been changed since. If so, its jobs count as
    // seen again.
    bool confirm_decision(const Observation& seen);
    bool has_open_booking(Uid user, const std::string& account);

    void with_app(const std::function<void(app::State&)>& work);

    std::string backup() const;
    void restore(const std::string& image);

    // Logs a problem when it is new, and shows it in `gpuresv status`. "" clears it.
    void report(const std::string& subject, const std::string& problem);

    // What `gpuresv doctor` would find. Each is logged when it is new.
    void report(std::vector<Fault> faults);
    std::vector<Fault> faults();

    People people;
    Metrics metrics;

private:
    void transact_locked(const std::function<void(Desk&)>& work, Keep keep);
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
    // In force while another controller uses the bookings, because only that one can tell a no-show.
    Config config_without_no_shows_;
    std::atomic<Mode> mode_ = Mode::enforce;
    Store store_;
    Books books_;
    Memory memory_;
    std::shared_ptr<const Observation> seen_;
    bool changed_since_pass_ = true;
    Time observed_at_;
    ClockWatch clock_;
    Time stored_at_;
    Time pruned_at_;
    std::map<std::string, std::string> problems_;
    std::vector<Fault> faults_;
    Publisher publisher_;
    Notifier notifier_;
};

} // namespace gpuresv
