#include "gpuresvd/app/sync.h"

namespace gpuresv::app {
namespace {

// With more users than this, one list of everything burdens the app less than a list for each.
constexpr std::size_t most_single_users = 4;
// The jobs of one batch of requests start together, once all are answered.
constexpr std::size_t most_asks_at_once = 32;

template <class Outbox> Outbox due_among(const Outbox& outbox) {
    Outbox due;
    std::copy_if(outbox.begin(), outbox.end(), std::inserter(due, due.end()),
                 [now = current_time()](const auto& entry) { return entry.second.retry.until <= now; });
    return due;
}

template <class Outbox> void settle(Outbox& outbox, const typename Outbox::key_type& key, bool done, Duration rest) {
    if (const auto found = outbox.find(key); found != outbox.end() && !done)
        found->second.retry.lengthen(current_time(), rest);
    else
        outbox.erase(key);
}

// A job gets no second lease while the app still charges for its first.
std::vector<Ask> open_asks(const State& state) {
    std::set<JobId> owing;
    for (const auto& [id, cancellation] : state.cancellations)
        owing.insert(cancellation.reservation.holder().job.value_or(JobId{}));
    std::vector<Ask> asks;
    for (const auto& [job, ask] : state.asks)
        if (!owing.contains(job))
            asks.push_back(ask);
    std::stable_sort(asks.begin(), asks.end(),
                     [](const Ask& left, const Ask& right) { return left.job_waits_since < right.job_waits_since; });
    asks.resize(std::min(asks.size(), most_asks_at_once));
    return asks;
}

} // namespace

std::string Sync::attempt(const char* subject, const std::function<void()>& call) {
    if (!unreachable_.empty())
        return unreachable_;
    std::string failure;
    try {
        call();
    } catch (const Unreachable& error) {
        failure = unreachable_ = error.what();
    } catch (const Refusal& error) {
        failure = "its answer is malformed (" + std::string(error.what()) + ')';
    } catch (const std::exception& error) {
        failure = error.what();
    }
    service_.report(subject, failure);
    if (!failure.empty())
        failed_at_[subject] = Clock::now();
    return failure;
}

// A call that has not failed again after its longest back-off is no longer needed.
void Sync::forget_old_failures() {
    std::erase_if(failed_at_, [&](const auto& failure) {
        const bool old = Clock::now() > failure.second + longest_backoff() * 2 + config_->app->timeout;
        if (old)
            service_.report(failure.first, "");
        return old;
    });
}

void Sync::follow_settings() {
    if (const auto config = service_.config(); std::exchange(config_, config) != config) {
        client_.emplace(*config, service_.people);
        service_.with_app([](State& state) { state.denials.clear(); });
        failed_polls_ = {};
        fetch({});
    }
}

void Sync::fetch(const std::optional<NewJob>& owner) {
    std::set<std::uint32_t> jobs;
    service_.with_app([&](State& state) {
        state.pushed.clear();
        for (const auto& [number, job] : state.new_jobs)
            if (!owner || job.user == owner->user)
                jobs.insert(number);
    });
    Listing listing;
    const auto begun = Clock::now();
    unreachable_.clear();
    const auto failure = attempt("reservation app", [&] { listing = client_->fetch(owner); });
    if (!failure.empty()) {
        failed_polls_.lengthen(current_time(), longest_backoff());
        next_poll_ = Clock::now() + failed_polls_.length;
    } else if (!owner) {
        failed_polls_ = {};
        earliest_poll_ = Clock::now() + (Clock::now() - begun);
        next_poll_ = std::max(earliest_poll_, Clock::now() + config_->app->poll);
    }
    service_.with_app([&](State& state) {
        if (!(state.trouble = failure).empty())
            return;
        if (!owner) {
            state.polled_at = current_time();
            state.poll_wanted.reset();
            state.class_labels = client_->labels();
        }
        listing.overtaken = state.pushed;
        listing.jobs = std::move(jobs);
        state.listings.push_back(std::move(listing));
    });
    service_.loop_trigger.request_pass();
}

void Sync::poll() {
    std::map<Uid, NewJob> owners;
    bool wanted = !unreachable_.empty();
    bool followed = true;
    service_.with_app([&](State& state) {
        // Until a pass has read the last listing, what it answers still looks open.
        followed = state.listings.empty();
        for (const auto& [number, job] : state.new_jobs) {
            owners.try_emplace(job.user, job);
            // The booking may be a team's, which the user's own list lacks.
            wanted = wanted || job.names_a_booking;
        }
        wanted = wanted || state.poll_wanted || owners.size() > most_single_users;
    });
    const bool healthy = failed_polls_.length == 0s;
    if (!followed)
        return;
    if (Clock::now() >= next_poll_ || (wanted && healthy)) {
        std::this_thread::sleep_until(earliest_poll_);
        return fetch({});
    }
    for (const auto& [user, job] : owners)
        if (failed_polls_.length == 0s)
            fetch(job);
}

void Sync::send_cancellations() {
    std::map<ReservationId, Cancellation> due;
    service_.with_app([&](State& state) { due = due_among(state.cancellations); });
    for (const auto& [id, cancellation] : due) {
        auto ended = cancellation.reservation;
        const auto failure = attempt("cancelling at the reservation app", [&, &reason = cancellation.reason] {
            if (const auto cost = client_->cancel(ended.id, reason))
                ended.app_cost = cost;
        });
        service_.with_app([&](State& state) {
            settle(state.cancellations, ended.id, failure.empty(), longest_backoff());
            if (failure.empty())
                state.cancelled.push_back(ended);
        });
    }
}

void Sync::take_leases() {
    std::vector<Ask> asks;
    service_.with_app([&](State& state) {
        // What was ended must be free at the app first, or it would deny what fits here.
        if (due_among(state.cancellations).empty())
            asks = open_asks(state);
    });
    if (asks.empty())
        return;
    std::vector<Answer> answers;
    // If the app fails to choose, a lease is requested for every job.
    if (config_->app->chooses_admissions)
        attempt("the reservation app's choice of jobs", [&] { answers = client_->select_admissions(asks); });
    // A lease must not grow old while the others are asked for.
    const auto enough = Clock::now() + 1s;
    for (auto ask = asks.begin(); ask != asks.end() && (ask == asks.begin() || Clock::now() < enough); ++ask)
        if (const auto failure =
                attempt("leasing from the reservation app", [&] { answers.push_back(client_->take_lease(*ask)); });
            !failure.empty())
            answers.push_back({*ask, {}, outage(failure)});
    service_.with_app([&](State& state) {
        for (auto& answer : answers) {
            state.asks.erase(answer.ask.job);
            state.answers.push_back(std::move(answer));
        }
    });
    service_.loop_trigger.request_pass();
}

void Sync::ask_about_victims() {
    std::vector<Question> open;
    service_.with_app([&](State& state) {
        for (const auto& [question, answer] : state.questions)
            if (!answer)
                open.push_back(question);
    });
    for (const auto& question : open) {
        // If the app fails to choose, gpuresv does.
        std::set<RunId> victims;
        attempt("the reservation app's choice of victims", [&] { victims = client_->select_victims(question); });
        service_.with_app([&](State& state) { state.questions[question] = victims; });
        service_.loop_trigger.request_pass();
    }
}

void Sync::report_overstays() {
    std::map<std::string, OverstayReport> due;
    service_.with_app([&](State& state) { due = due_among(state.overstays); });
    for (const auto& report : due) {
        const auto failure =
            attempt("reporting to the reservation app", [&] { client_->report(report.first, report.second); });
        service_.with_app(
            [&](State& state) { settle(state.overstays, report.first, failure.empty(), longest_backoff()); });
    }
}

void Sync::run() {
    for (auto passes = service_.loop_trigger.await_pass(0);; passes = service_.loop_trigger.await_pass(passes)) {
        follow_settings();
        if (failed_polls_.length == 0s) {
            send_cancellations();
            take_leases();
            ask_about_victims();
            report_overstays();
            forget_old_failures();
        }
        poll();
    }
}

} // namespace gpuresv::app
