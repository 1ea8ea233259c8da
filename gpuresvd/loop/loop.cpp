#include "gpuresvd/loop/loop.h"

#include <array>
#include <poll.h>
#include <sys/stat.h>

namespace gpuresv {
namespace {

// Linux queues no more datagrams unless net.unix.max_dgram_qlen is raised, and the plugin does not wait for room.
constexpr int surely_queued = 10;

// Returns the observation as if no job had passed the gate.
std::shared_ptr<Observation> without_states(Observation seen) {
    for (auto& job : seen.jobs)
        job.state = nullptr;
    return std::make_shared<Observation>(std::move(seen));
}

} // namespace

Loop::Loop(Service& service, const Descriptor& lock)
    : service_(service), lock_(lock), wake_ups_(local_datagram_listener(service.folder().wake_socket())),
      node_notifier_(service.config()->port) {}

// A wake-up holds the uid of the job's owner and, if the job is new, its account.
void Loop::take_wake_ups() {
    slurm::WakeUps wake_ups;
    std::set<std::pair<Uid, std::string>> submitters;
    for (int count = 1; const auto datagram = receive_datagram(wake_ups_); ++count) {
        const auto [uid, account] = cut(datagram->text, ' ');
        const auto user = parse_number<std::uint32_t>(uid);
        if (user)
            wake_ups.owners.insert(Uid{*user});
        if (user && uid.size() < datagram->text.size())
            submitters.emplace(Uid{*user}, account);
        wake_ups.some_lost = wake_ups.some_lost || !user || count >= surely_queued;
    }
    for (const auto& [user, account] : submitters)
        wake_ups.may_be_booked = wake_ups.may_be_booked || service_.has_open_booking(user, account);
    polling_.on_wake_ups(wake_ups, Clock::now());
}

bool Loop::is_next_pass_wanted() const {
    std::array<pollfd, 2> sources{{{wake_ups_.get(), POLLIN}, {service_.loop_trigger.descriptor(), POLLIN}}};
    return polling_.is_next_pass_wanted(current_time()) || poll(sources.data(), sources.size(), 0) > 0;
}

std::pair<std::shared_ptr<const Observation>, bool> Loop::observe() {
    // Wake-ups that come this late bring another pass, because their jobs may not be there yet.
    take_wake_ups();
    auto seen = observer_.observe(*config_, polling_);
    const bool in_part = observer_.saw_part();
    if (polling_.was_read_slow(Clock::now()))
        take_wake_ups();
    if (polling_.should_read_again(*seen, Clock::now()))
        seen = observer_.observe(*config_, polling_);
    polling_.end_reading(Clock::now());
    return {seen, in_part};
}

void Loop::pass(const LoopTrigger::Awaited& awaited) {
    if (const auto config = service_.config(); std::exchange(config_, config) != config)
        observer_.forget();
    const auto begun = Clock::now();
    for (const auto owner : awaited.owners)
        polling_.on_request(owner, begun);
    polling_.begin_pass(awaited.whole_queue, begun, current_time());
    const auto [seen, in_part] = observe();
    const auto mode = service_.folder().is_disabled() ? Mode::disabled : config_->mode;
    if (mode == Mode::enforce && polling_.is_decision_fresh(current_time()) && !assessor_.is_due() &&
        service_.confirm_unchanged(*seen)) {
        service_.people.catch_up();
        futimens(lock_.get(), nullptr);
        return;
    }
    service_.people.refresh();
    node_notifier_.follow_jobs(*seen);
    installation_check_.run(*seen, config_, node_notifier_.unheard_nodes());

    if (mode != Mode::enforce) {
        const Time wake_at = passive_mode_.pass(mode, *seen, *config_);
        polling_.on_passive_pass(wake_at, Clock::now());
        futimens(lock_.get(), nullptr);
        return;
    }
    const auto deciding = Clock::now();
    // Without the plugin an order would only overwrite a job's comment. Other controllers can still use the ledger.
    const bool plugged_in = slurm::has_gpuresv(observer_.settings());
    const auto gated = plugged_in ? seen : without_states(*seen);
    auto decisions =
        service_.pass(gated, std::exchange(refused_releases_, {}), Mode::enforce, in_part, assessor_.assess(*gated));
    // Nor would anything keep users out of the guards.
    if (!plugged_in) {
        decisions.orders.clear();
        decisions.guards.clear();
    }
    futimens(lock_.get(), nullptr);
    passive_mode_.end();
    polling_.on_decision(decisions.wake_at, decisions.whole_queue_at);
    for (const auto& order : decisions.orders)
        polling_.on_order(order.user, Clock::now());
    const auto deciding_took = Clock::now() - deciding;
    // A job that was there before gpuresv gets its order only once. The order is sent again if it may have been lost,
    // or refused by a plugin that has been replaced since.
    const auto boot_time = observer_.settings().boot_time;
    if (std::exchange(orders_reached_, 0) != boot_time)
        service_.inspect([](Transaction& transaction) { transaction.memory.inspected.jobs.clear(); });
    auto applied = applier_.apply(decisions, *seen, deciding_took, [&] { return is_next_pass_wanted(); });
    orders_reached_ = plugged_in ? boot_time : 0;
    refused_releases_ = std::move(applied.refused_releases);
    for (const auto& [subject, problem] : applied.problems)
        service_.report(subject, problem);
    polling_.on_applied(applied, deciding_took);
    service_.metrics.count_pass(Clock::now() - begun, applied.reasons_written);
}

void Loop::wait() {
    polling_.begin_rest(Clock::now(), std::chrono::system_clock::now());
    do {
        const bool listening = polling_.sleeps_on_wake_ups();
        std::array<pollfd, 3> sources{{{listening ? wake_ups_.get() : -1, POLLIN},
                                       {service_.loop_trigger.descriptor(), POLLIN},
                                       {node_notifier_.descriptor(), POLLIN}}};
        const auto sleep = std::chrono::ceil<std::chrono::milliseconds>(polling_.sleep_time(Clock::now()));
        poll(sources.data(), sources.size(), static_cast<int>(sleep.count()));
        if (listening || Clock::now() < polling_.next_pass_at())
            take_wake_ups();
        if (service_.loop_trigger.take_requests())
            polling_.on_pass_requested();
        for (const auto owner : node_notifier_.listen())
            polling_.on_node_notification(owner, Clock::now());
    } while (Clock::now() < polling_.next_pass_at());
}

void Loop::run() {
    for (;;) {
        try {
            pass(service_.loop_trigger.pass_begins());
            service_.report("slurm", "");
        } catch (const std::exception& error) {
            // Nothing is decided on an observation that failed.
            service_.report("slurm", error.what());
            polling_.on_failure();
        }
        service_.loop_trigger.pass_ends();
        wait();
    }
}

} // namespace gpuresv
