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

template <class Key> Books::List list_in(const std::map<Key, Books::List>& lists, const Key& key) {
    return copy_of(value_in(lists, key)).value_or(Books::List{});
}

// Returns whether that changed the list.
bool set_presence(Books::List& list, const Reservation& reservation, bool present) {
    const auto place =
        std::partition_point(list.begin(), list.end(), [&](const auto* other) { return other->id < reservation.id; });
    if (present == (place != list.end() && *place == &reservation))
        return false;
    if (present)
        list.insert(place, &reservation);
    else
        list.erase(place);
    return true;
}

} // namespace

const Reservation* Books::find(ReservationId id) const { return value_in(reservations_, id); }
const Run* Books::find(RunId id) const { return value_in(runs_, id); }

Books::List Books::of_user(Uid user) const { return list_in(by_user_, user); }
Books::List Books::of_workspace(const std::string& workspace) const { return list_in(by_workspace_, workspace); }
Books::List Books::team_bookings(const std::string& workspace) const { return list_in(team_bookings_, workspace); }

Names Books::workspaces() const {
    Names names;
    for (const auto& [name, list] : by_workspace_)
        names.push_back(name);
    return names;
}

Books::List Books::unbilled() const {
    auto found = unbilled_;
    std::erase_if(found, [](const Reservation* reservation) { return reservation->billed; });
    return found;
}

Books::List Books::bookings_for(Uid user, const std::string& workspace) const {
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

void Books::index(const Reservation& reservation, bool present) {
    set_presence(by_user_[reservation.payer.user], reservation, present);
    set_presence(by_workspace_[reservation.payer.workspace], reservation, present);
    if (reservation.is_booking() && reservation.payer.team)
        set_presence(team_bookings_[reservation.payer.workspace], reservation, present);
    set_presence(unbilled_, reservation, present);
    if (!set_presence(unlisted_, reservation, present) && !present)
        timetable_.remove(reservation);
}

// Files a reservation that nobody is editing.
void Books::settle(const Reservation& reservation) {
    set_presence(unbilled_, reservation, !reservation.billed);
    if (Timetable::takes(reservation) && set_presence(unlisted_, reservation, false))
        timetable_.add(reservation);
}

void Books::put(const Reservation& reservation) {
    if (const auto* replaced = find(reservation.id))
        index(*replaced, false);
    const auto& added = reservations_[reservation.id] = reservation;
    index(added, true);
    settle(added);
}

void Books::drop(ReservationId id) {
    if (const auto* reservation = find(id)) {
        index(*reservation, false);
        reservations_.erase(id);
    }
}

const Reservation& Books::add(Reservation reservation) {
    if (reservation.id == ReservationId::none)
        reservation.id = ReservationId{++counters_.reservation};
    remember(reservation.id);
    changes_.closed.erase(reservation.id);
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
    auto& reservation = reservations_.at(id);
    set_presence(unbilled_, reservation, true);
    if (set_presence(unlisted_, reservation, true))
        timetable_.remove(reservation);
    return reservation;
}

Run& Books::edit(RunId id) {
    remember(id);
    return runs_.at(id);
}

void Books::hand_over(ReservationId id, const Payer& payer) {
    auto& reservation = edit(id);
    index(reservation, false);
    reservation.payer = payer;
    index(reservation, true);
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

void Books::number_from(std::int64_t first) {
    committed_counters_.reservation = counters_.reservation = std::max(counters_.reservation, first - 1);
}

void Books::commit() {
    for (const auto& [id, before] : changes_.reservations)
        if (const auto* reservation = find(id))
            settle(*reservation);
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
