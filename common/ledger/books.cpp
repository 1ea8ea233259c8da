#include "common/ledger/books.h"

namespace gpuresv {
namespace {

template <class Map> auto* value_in(Map& map, const typename Map::key_type& key) {
    const auto found = map.find(key);
    return found == map.end() ? nullptr : &found->second;
}

template <class Value> std::optional<Value> copy_of(const Value* value) {
    return value ? std::optional(*value) : std::nullopt;
}

} // namespace

const Reservation* Books::find(ReservationId id) const { return value_in(reservations_, id); }
const Run* Books::find(RunId id) const { return value_in(runs_, id); }

std::vector<const Reservation*> Books::all_of(const std::set<ReservationId>* ids) const {
    std::vector<const Reservation*> found;
    if (ids)
        for (const auto id : *ids)
            found.push_back(find(id));
    return found;
}

std::vector<const Reservation*> Books::of_user(Uid user) const { return all_of(value_in(by_user_, user)); }

std::vector<const Reservation*> Books::team_bookings(const std::string& workspace) const {
    return all_of(value_in(team_bookings_, workspace));
}

std::vector<const Reservation*> Books::bookings_for(Uid user, const std::string& workspace) const {
    auto found = of_user(user);
    std::erase_if(found, [&](const Reservation* own) {
        return !own->is_booking() || own->standing || (own->payer.team && own->payer.workspace == workspace);
    });
    for (const auto* booking : team_bookings(workspace))
        found.push_back(booking);
    return found;
}

void Books::remember(ReservationId id) {
    if (!changes_.reservations.contains(id))
        changes_.reservations.emplace(id, copy_of(find(id)));
}

void Books::remember(RunId id) {
    if (!changes_.runs.contains(id))
        changes_.runs.emplace(id, copy_of(find(id)));
}

void Books::put(const Reservation& reservation) {
    reservations_[reservation.id] = reservation;
    by_user_[reservation.payer.user].insert(reservation.id);
    if (reservation.is_booking() && reservation.payer.team)
        team_bookings_[reservation.payer.workspace].insert(reservation.id);
}

void Books::drop(ReservationId id) {
    if (const auto* reservation = find(id)) {
        by_user_[reservation->payer.user].erase(id);
        team_bookings_[reservation->payer.workspace].erase(id);
        reservations_.erase(id);
    }
}

const Reservation& Books::add(Reservation reservation) {
    if (reservation.id == ReservationId::none) {
        reservation.id = ReservationId{++counters_.reservation};
        remember(reservation.id);
    }
    put(reservation);
    return reservations_.at(reservation.id);
}

const Run& Books::add(Run run) {
    if (run.id == RunId::none) {
        run.id = RunId{++counters_.run};
        remember(run.id);
    }
    const auto id = run.id;
    return runs_[id] = std::move(run);
}

Reservation& Books::edit(ReservationId id) {
    remember(id);
    return reservations_.at(id);
}

Run& Books::edit(RunId id) {
    remember(id);
    return runs_.at(id);
}

void Books::hand_over(ReservationId id, const Payer& payer) {
    auto& reservation = edit(id);
    by_user_[reservation.payer.user].erase(id);
    by_user_[payer.user].insert(id);
    reservation.payer = payer;
}

void Books::close(Reservation reservation) {
    const auto id = reservation.id;
    if (find(id))
        forget(id);
    changes_.closed[id] = std::move(reservation);
}

void Books::forget(ReservationId id) {
    remember(id);
    drop(id);
    if (!changes_.reservations[id])
        changes_.reservations.erase(id);
}

void Books::forget(RunId id) {
    remember(id);
    runs_.erase(id);
    if (!changes_.runs[id])
        changes_.runs.erase(id);
}

void Books::append(Entry entry) {
    if (entry.member == Su::zero && entry.pool == Su::zero)
        return;
    count_spending(entry, 1);
    changes_.entries.push_back(std::move(entry));
}

void Books::append(Use use) {
    if (!use.span.empty())
        changes_.uses.push_back(std::move(use));
}

void Books::append(Event event) { changes_.events.push_back(std::move(event)); }

void Books::count_spending(const Purse& purse, Time start, Su amount) {
    spending_[purse][start - start.time_since_epoch() % spending_slice] += amount;
}

void Books::count_spending(const Entry& entry, int sign) {
    count_spending({entry.payer.workspace, entry.payer.user}, entry.period, scaled(entry.member, sign, 1));
    count_spending({entry.payer.workspace, {}}, entry.period, scaled(entry.pool, sign, 1));
}

Su Books::spent(const Purse& purse, Interval period) const {
    Su total{};
    if (const auto* slices = value_in(spending_, purse))
        for (auto slice = slices->lower_bound(period.start); slice != slices->end() && slice->first < period.end;
             ++slice)
            total += slice->second;
    return total;
}

void Books::commit() {
    changes_ = {};
    committed_counters_ = counters_;
}

void Books::roll_back() {
    for (const auto& [id, before] : changes_.reservations) {
        drop(id);
        if (before)
            put(*before);
    }
    for (const auto& [id, before] : changes_.runs) {
        runs_.erase(id);
        if (before)
            runs_[id] = *before;
    }
    for (const auto& entry : changes_.entries)
        count_spending(entry, -1);
    changes_ = {};
    counters_ = committed_counters_;
}

} // namespace gpuresv
