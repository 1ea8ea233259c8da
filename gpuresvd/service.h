// The daemon's state, behind one lock. The loop and the HTTP handlers take turns at it, and never call Slurm meanwhile.
#pragma once

#include "common/decide/decide.h"
#include "common/ledger/history.h"
#include "common/ledger/store.h"
#include "gpuresvd/metrics.h"
#include "gpuresvd/notifier.h"
#include "gpuresvd/people.h"
#include "gpuresvd/publisher.h"

namespace gpuresv {

// What one turn has to work with.
struct Desk : World {
    Books& books;
    Memory& memory;
    History history;
    Time observed_at;
    // What has gone wrong and is not mended yet, by subject.
    const std::map<std::string, std::string>& problems;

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

    // `refusals` are the releases of the last pass that Slurm refused.
    Decisions pass(std::shared_ptr<const Observation> seen, std::map<JobId, std::string> refusals);

    void with_app(const std::function<void(app::State&)>& work);

    std::string backup() const;
    void restore(const std::string& image);

    // Logs a problem when it is new, and shows it in `gpuresv status`. "" clears it.
    void report(const std::string& subject, const std::string& problem);

    People people;
    Metrics metrics;

private:
    void transact_locked(const std::function<void(Desk&)>& work, Keep keep);
    void store_changes(Time now);
    void announce(const Event& event);
    void report_locked(const std::string& subject, const std::string& problem);

    // Requests queue here first, so that the loop competes with only one of them for `mutex_`.
    std::mutex request_queue_;
    std::mutex mutex_;
    StateFolder folder_;
    std::shared_ptr<const Config> config_;
    // In force while another controller uses the bookings, because only that one can tell a no-show.
    Config config_without_no_shows_;
    Store store_;
    Books books_;
    Memory memory_;
    std::shared_ptr<const Observation> seen_;
    Time observed_at_;
    Time stored_at_;
    Time pruned_at_;
    std::map<std::string, std::string> problems_;
    Publisher publisher_;
    Notifier notifier_;
};

} // namespace gpuresv
