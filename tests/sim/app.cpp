#include "tests/sim/app.h"

namespace gpuresv::sim {
namespace {

bool is_live(const Reservation& row, Time now) { return row.state == Reservation::State::live && row.span.end > now; }

} // namespace

app::Row* App::live_row(const std::function<bool(const Reservation&)>& suits) {
    for (auto& [id, row] : rows_)
        if (is_live(row.reservation, slurm_.now) && suits(row.reservation))
            return &row;
    return nullptr;
}

bool App::has_room(const Reservation& wanted) const {
    std::multimap<Time, int> steps;
    for (const auto& [id, row] : rows_) {
        const auto& other = row.reservation;
        if (const auto shared = other.span.within(wanted.span).from(slurm_.now);
            id != wanted.id && is_live(other, slurm_.now) && other.gpu_class() == wanted.gpu_class() && !shared.empty())
            steps.insert({{shared.start, other.gpu_total()}, {shared.end - 1s, -other.gpu_total()}});
    }
    int room = count_of(slurm_.site.cluster.all_gpus(), wanted.gpu_class()) - wanted.gpu_total();
    return room >= 0 &&
           std::all_of(steps.begin(), steps.end(), [&](const auto& step) { return (room -= step.second) >= 0; });
}

const Reservation& App::add(Reservation row, ReservationId continued_from) {
    row.id = ReservationId{std::ssize(rows_) + 1};
    row.created = changed_at_ = slurm_.now;
    row.app_cost = Su::zero;
    return rows_.emplace(row.id, app::Row{row, continued_from}).first->second.reservation;
}

void App::close(app::Row& row, const std::string& reason) {
    row.reservation.state = Reservation::State::cancelled;
    row.reservation.cancel_reason = reason;
    row.reservation.closed = changed_at_ = slurm_.now;
}

bool App::book(Uid user, const BookingRequest& request) {
    const Time start = request.start.value_or(slurm_.now);
    const Reservation row{.details = Booking{.name = request.name},
                          .payer = {request.workspace, user, user_name(user)},
                          .gpus = {{request.gpu_class, request.gpus}},
                          .span = {start, start + request.duration},
                          .shape = {.nodes = 0}};
    return has_room(row) && add(row).is_booking();
}

void App::cancel(const std::string& name) {
    if (auto* row = live_row([&](const Reservation& one) { return one.booking().name == name; })) {
        close(*row, "cancelled");
        lost_booking_at_[row->reservation.payer.user] = slurm_.now;
    }
}

void App::supersede(app::Row& row, Duration more) {
    auto next = row.reservation;
    next.details = row.reservation.booking();
    next.span = {slurm_.now, next.span.end + more};
    if (!has_room(next))
        return;
    close(row, "superseded");
    add(next, row.reservation.id);
}

void App::extend(const std::string& name, Duration more) {
    auto* row = live_row([&](const Reservation& one) { return one.booking().name == name; });
    if (!row)
        return;
    if (row->reservation.span.start <= slurm_.now)
        return supersede(*row, more);
    auto longer = row->reservation;
    longer.span.end += more;
    row->reservation = has_room(longer) ? longer : row->reservation;
    changed_at_ = slurm_.now;
}

void App::adopt(const std::string& name, Uid user) {
    if (auto* row = live_row([&](const Reservation& one) { return one.booking().name == name; })) {
        lost_booking_at_[row->reservation.payer.user] = changed_at_ = slurm_.now;
        row->reservation.payer = {row->reservation.payer.workspace, user, user_name(user)};
    }
}

void App::extend_job(std::uint32_t number, Duration more) {
    if (auto* row =
            live_row([&](const Reservation& one) { return one.holder().job && one.holder().job->number == number; }))
        supersede(*row, more);
}

app::Answer App::answer(const app::Ask& ask) {
    const auto& terms = ask.terms;
    const Reservation lease{.details =
                                terms.length == 0s ? Reservation::Details(BestEffort{{ask.job}}) : Lease{{ask.job}},
                            .payer = {terms.workspace, terms.user, terms.user_name},
                            .gpus = {{terms.gpu_class, terms.gpus}},
                            .span = {slurm_.now, slurm_.now + terms.length}};
    if (!by_key_.contains(ask.key) && !has_room(lease))
        return {ask, {}, denied_for_now("capacity_physical", "No room.")};
    const auto [known, is_new] = by_key_.try_emplace(ask.key);
    if (is_new)
        known->second = add(lease).id;
    if (dice_.percent(5))
        return {ask, {}, unavailable("The answer was lost.")};
    return {ask, rows_.at(known->second).reservation};
}

bool App::poll(app::State& state) {
    if (!state.poll_wanted && state.new_jobs.empty() && slurm_.now < wake_at(state))
        return false;
    app::Listing listing{.scope = app::Listing::Scope::everyone};
    for (auto [id, row] : rows_) {
        if (!row.reservation.is_booking())
            row.reservation.edit_holder().job.reset();
        listing.listed.insert(id);
        if (row.reservation.kind() != Reservation::Kind::best_effort)
            listing.rows.push_back(row);
    }
    for (const auto& [number, job] : state.new_jobs)
        listing.jobs.insert(number);
    state.listings.push_back(std::move(listing));
    state.trouble.clear();
    state.poll_wanted.reset();
    state.polled_at = polled_at_ = slurm_.now;
    return true;
}

bool App::serve(app::State& state) {
    if (slurm_.now > polled_at_ && outage_.end < slurm_.now && dice_.percent(1))
        outage_ = {slurm_.now, slurm_.now + dice_.between(1s, 30min)};
    if (outage_.contains(slurm_.now)) {
        in_touch_since_ = never;
        return std::exchange(state.trouble, "it is down").empty();
    }
    in_touch_since_ = std::min(in_touch_since_, slurm_.now);
    if (!state.trouble.empty())
        return poll(state);
    const bool has_calls = !state.cancellations.empty() || !state.asks.empty();
    for (const auto& [id, cancellation] : std::exchange(state.cancellations, {})) {
        if (rows_.at(id).reservation.state == Reservation::State::live)
            close(rows_.at(id), cancellation.reason);
        state.cancelled.push_back(cancellation.reservation);
    }
    for (const auto& [job, ask] : std::exchange(state.asks, {}))
        state.answers.push_back(answer(ask));
    state.overstays.clear();
    return poll(state) || has_calls;
}

// Polls that could show nothing new are left out, or a scenario would consist of little else.
Time App::wake_at(const app::State& state) const {
    if (!state.trouble.empty())
        return outage_.end;
    const bool has_lease = std::any_of(rows_.begin(), rows_.end(), [&](const auto& entry) {
        return is_live(entry.second.reservation, slurm_.now) && !ledger_.find(entry.first);
    });
    return changed_at_ >= polled_at_ || has_lease ? std::max(slurm_.now, polled_at_ + slurm_.site.config.app->poll)
                                                  : never;
}

void App::daemon_died() {
    in_touch_since_ = never;
    changed_at_ = slurm_.now;
}

} // namespace gpuresv::sim
