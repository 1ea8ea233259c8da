// The thread that calls the reservation app, so that a slow app never stalls the loop.
#pragma once

#include "gpuresvd/app/client.h"
#include "gpuresvd/service/service.h"

namespace gpuresv::app {

class Sync {
public:
    explicit Sync(Service& service) : service_(service) {}

    [[noreturn]] void run();

private:
    using Clock = std::chrono::steady_clock;

    void follow_settings();
    void forget_old_failures();
    void poll();
    void fetch(const std::optional<NewJob>& owner);
    void send_cancellations();
    void take_leases();
    void ask_about_victims();
    void report_overstays();
    // Returns why the call failed, or "". After an Unreachable, the rest of the round is not tried.
    std::string attempt(const char* subject, const std::function<void()>& call);
    Duration longest_backoff() const { return config_->app->poll; }

    Service& service_;
    std::shared_ptr<const Config> config_;
    std::optional<Client> client_;
    Clock::time_point next_poll_;
    // A poll that is asked for ahead of `next_poll_` still waits until this time.
    Clock::time_point earliest_poll_;
    Backoff failed_polls_;
    std::string unreachable_;
    std::map<std::string, Clock::time_point> failed_at_;
};

} // namespace gpuresv::app
