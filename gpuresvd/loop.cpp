#include "gpuresvd/loop.h"

#include <array>
#include <poll.h>
#include <sys/stat.h>

namespace gpuresv {
namespace {

using Span = std::chrono::steady_clock::duration;

constexpr Span slowest_poll = 1s;
constexpr Span poll_after_news = 2ms;
constexpr Span poll_after_orders = 25ms;
// The loop rests for so many times as long as it has kept slurmctld busy: before it polls, and before it answers a
// wake-up when the last pass started nothing. A burst of submissions into a full cluster is thus taken in few passes.
constexpr int rest_before_poll = 20;
constexpr int rest_before_wake_up = 8;
// While a burst goes on and starts nothing, that rest also doubles up to this.
constexpr Span longest_rest_in_a_burst = 80ms;
constexpr Span longest_rest_before_wake_up = 500ms;
constexpr Span longest_rest_before_booked_job = 20ms;
// While nothing changes, a decision stands for so many times as long as it took. It is then made again for the sake of
// what slides with the clock, such as estimates.
constexpr int decision_lifetime = 500;
constexpr Span longest_decision_lifetime = 2min;
// The plugin and the nodes speak before Slurm has made the change.
constexpr Duration news_lead = 1s;

} // namespace

Loop::Loop(Service& service, Alarm& alarm, const StateFolder& folder, const Descriptor& lock)
    : service_(service), alarm_(alarm), lock_(lock), wake_ups_(folder.wake_socket()), bell_(service.config()->port),
      standby_(service, observer_, folder), checkup_(service, observer_) {}

bool Loop::is_wanted() const {
    std::array<pollfd, 2> sources{{{wake_ups_.descriptor(), POLLIN}, {alarm_.descriptor(), POLLIN}}};
    return woken_ != Woken::no || poll(sources.data(), sources.size(), 0) > 0 || current_time() >= wake_at_;
}

bool Loop::take_wake_ups() {
    const auto news = wake_ups_.take();
    if (news.incomplete)
        observer_.watch_everyone(news_lead);
    bool booked = false;
    for (const auto& [user, accounts] : news.owners) {
        observer_.watch(user, news_lead);
        for (const auto& account : accounts)
            booked = booked || service_.has_open_booking(user, account);
    }
    if (news.incomplete || !news.owners.empty())
        woken_ = std::max(woken_, booked ? Woken::by_a_booked_job : Woken::by_a_job);
    return booked;
}

std::pair<std::shared_ptr<const Observation>, bool> Loop::observe() {
    const auto begun = Clock::now();
    if (current_time() >= whole_queue_at_)
        observer_.watch_everyone();
    // Those that come this late bring another pass, because their jobs may not be there yet.
    woken_ = Woken::no;
    take_wake_ups();
    auto seen = observer_.observe(*config_);
    const bool in_part = observer_.saw_part();
    // A booked job that came during a long read does not wait for a decision without it.
    if (Clock::now() - begun > longest_rest_before_booked_job && take_wake_ups() && observer_.would_see_part())
        seen = observer_.observe(*config_);
    observing_took_ = std::min(Clock::now() - begun, slowest_poll);
    return {seen, in_part};
}

void Loop::pass() {
    if (const auto config = service_.config(); std::exchange(config_, config) != config)
        observer_.forget();
    const auto begun = Clock::now();
    const auto [seen, in_part] = observe();
    const auto mode = standby_.mode(*config_);
    if (mode == Mode::enforce && begun < decided_until_ && current_time() < wake_at_ &&
        service_.confirm_decision(*seen)) {
        service_.people.catch_up();
        futimens(lock_.get(), nullptr);
        return;
    }
    decided_until_ = {};
    service_.people.refresh();
    bell_.keep_only(*seen);
    checkup_.run(*seen, config_, bell_.unheard_nodes());

    if (mode != Mode::enforce) {
        // The plugin tells of no job meanwhile.
        observer_.watch_everyone();
        wake_at_ = standby_.pass(mode, *seen, *config_);
        futimens(lock_.get(), nullptr);
        return;
    }
    const auto deciding = Clock::now();
    // Without the plugin an order would only overwrite a job's comment. Other controllers can still use the ledger.
    const bool plugged_in = slurm::has_gpuresv(observer_.settings());
    auto decisions = service_.pass(plugged_in ? seen : without_states(*seen), std::exchange(refused_releases_, {}),
                                   Mode::enforce, in_part);
    if (!plugged_in)
        decisions.orders.clear();
    futimens(lock_.get(), nullptr);
    standby_.end();
    wake_at_ = decisions.wake_at;
    whole_queue_at_ = decisions.whole_queue_at;
    for (const auto& order : decisions.orders)
        observer_.watch(order.user);
    const auto deciding_took = Clock::now() - deciding;
    // A job that was there before gpuresv gets its order once, so again if that may have been lost, or refused by a
    // plugin that has been replaced since.
    const auto boot_time = observer_.settings().boot_time;
    if (std::exchange(orders_reached_, 0) != boot_time)
        service_.transact([](Desk& desk) { desk.memory.inspected.clear(); }, Service::Keep::nothing);
    auto applied = applier_.apply(decisions, *seen, deciding_took, [&] { return is_wanted(); });
    orders_reached_ = plugged_in ? boot_time : 0;
    wake_at_ = std::min(wake_at_, applied.retry_at);
    refused_releases_ = std::move(applied.refused_releases);
    for (const auto& [subject, problem] : applied.problems)
        service_.report(subject, problem);
    changed_jobs_ = applied.follow_up;
    if (applied.follow_up || !refused_releases_.empty())
        poll_interval_ = applied.needs_reading ? Span{} : poll_after_orders;
    else if (decisions.orders.empty())
        decided_until_ = begun + std::min(deciding_took * decision_lifetime, longest_decision_lifetime);
    service_.metrics.count_pass(Clock::now() - begun, applied.reasons_written);
}

void Loop::wait() {
    const auto ended = Clock::now();
    const bool expecting = poll_interval_ < slowest_poll;
    auto due = ended + std::max(poll_interval_, observing_took_ * (expecting ? 1 : rest_before_poll));
    poll_interval_ = std::clamp<Span>(poll_interval_ * 2, poll_after_news, slowest_poll);
    due = std::min(due, ended + (std::min(wake_at_, current_time() + 1h) - std::chrono::system_clock::now()));
    const auto rest =
        std::max(std::min(observing_took_ * rest_before_wake_up, longest_rest_before_wake_up), burst_rest_);
    const auto rested = ended + (changed_jobs_ ? observing_took_ : rest);
    const auto hurried = ended + std::min(observing_took_, longest_rest_before_booked_job);
    bool in_a_burst = false;
    for (;;) {
        in_a_burst = in_a_burst || (woken_ == Woken::by_a_job && !changed_jobs_ && Clock::now() < rested);
        if (woken_ != Woken::no)
            due = std::min(due, woken_ == Woken::by_a_booked_job ? hurried : rested);
        // Rousing a sleeper costs slurmctld more than all else in a submission, so after the first the loop only looks.
        const bool listening = woken_ == Woken::no;
        const auto left = std::max(due - Clock::now(), Span{});
        std::array<pollfd, 3> sources{{{listening ? wake_ups_.descriptor() : -1, POLLIN},
                                       {alarm_.descriptor(), POLLIN},
                                       {bell_.descriptor(), POLLIN}}};
        const auto sleep = listening ? left : std::min(left, longest_rest_before_booked_job);
        poll(sources.data(), sources.size(),
             static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(sleep).count()));
        if (listening || Clock::now() < due)
            take_wake_ups();
        if (alarm_.take_rings()) {
            observer_.watch_everyone();
            due = std::min(due, ended + observing_took_);
        }
        for (const auto user : bell_.listen()) {
            observer_.watch(user, news_lead);
            poll_interval_ = poll_after_news;
            due = std::min(due, std::max(Clock::now() + poll_after_news, ended + observing_took_));
        }
        if (Clock::now() >= due)
            break;
    }
    burst_rest_ = in_a_burst ? std::min(rest * 2, longest_rest_in_a_burst) : Span{};
}

void Loop::run() {
    for (;;) {
        if (alarm_.pass_begins())
            observer_.watch_everyone();
        try {
            pass();
            service_.report("slurm", "");
        } catch (const std::exception& error) {
            // Nothing is decided on an observation that failed.
            service_.report("slurm", error.what());
            wake_at_ = never;
            poll_interval_ = std::max<Span>(poll_interval_, 100ms);
        }
        alarm_.pass_ends();
        wait();
    }
}

} // namespace gpuresv
