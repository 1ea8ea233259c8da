#include "gpuresvd/loop.h"

#include <array>
#include <poll.h>
#include <sys/stat.h>

namespace gpuresv {
namespace {

using slurm::Pace;
using Span = Pace::Span;

constexpr Span poll_after_orders = 25ms;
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
    return pace_.woken() != Woken::no || poll(sources.data(), sources.size(), 0) > 0 || current_time() >= wake_at_;
}

Loop::Woken Loop::take_wake_ups() {
    const auto news = wake_ups_.take();
    if (news.incomplete)
        observer_.watch_everyone(news_lead);
    auto woken = news.incomplete || !news.owners.empty() ? Woken::by_a_job : Woken::no;
    for (const auto& [user, accounts] : news.owners) {
        observer_.watch(user, news_lead);
        for (const auto& account : accounts)
            if (woken != Woken::by_a_booked_job && service_.has_open_booking(user, account))
                woken = Woken::by_a_booked_job;
    }
    pace_.wake(woken, Clock::now());
    return woken;
}

std::pair<std::shared_ptr<const Observation>, bool> Loop::observe() {
    const auto begun = Clock::now();
    if (current_time() >= whole_queue_at_)
        observer_.watch_everyone();
    // Those that come this late bring another pass, because their jobs may not be there yet.
    pace_.begin_reading();
    take_wake_ups();
    auto seen = observer_.observe(*config_);
    const bool in_part = observer_.saw_part();
    // A booked job that came during a long read does not wait for a decision without it.
    if (Clock::now() - begun > Pace::longest_rest_before_booked_job && take_wake_ups() == Woken::by_a_booked_job &&
        observer_.would_see_part())
        seen = observer_.observe(*config_);
    pace_.note_reading(Clock::now() - begun);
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
    pace_.note_orders(applied.follow_up);
    if (applied.follow_up || !refused_releases_.empty())
        pace_.expect_change(applied.needs_reading ? Span{} : poll_after_orders);
    else if (decisions.orders.empty())
        decided_until_ = begun + std::min(deciding_took * decision_lifetime, longest_decision_lifetime);
    service_.metrics.count_pass(Clock::now() - begun, applied.reasons_written);
}

void Loop::wait() {
    pace_.begin_rest(Clock::now(), std::min(wake_at_, current_time() + 1h) - std::chrono::system_clock::now());
    do {
        // Rousing a sleeper costs slurmctld more than all else in a submission, so after the first the loop only looks.
        const bool listening = pace_.woken() == Woken::no;
        const auto left = std::max(pace_.due() - Clock::now(), Span{});
        std::array<pollfd, 3> sources{{{listening ? wake_ups_.descriptor() : -1, POLLIN},
                                       {alarm_.descriptor(), POLLIN},
                                       {bell_.descriptor(), POLLIN}}};
        const auto sleep = listening ? left : std::min(left, Pace::longest_rest_before_booked_job);
        poll(sources.data(), sources.size(),
             static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(sleep).count()));
        if (listening || Clock::now() < pace_.due())
            take_wake_ups();
        if (alarm_.take_rings())
            pace_.hear_request();
        for (const auto user : bell_.listen()) {
            observer_.watch(user, news_lead);
            pace_.hear_node(Clock::now());
        }
    } while (Clock::now() < pace_.due());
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
            pace_.note_failure();
        }
        alarm_.pass_ends();
        wait();
    }
}

} // namespace gpuresv
