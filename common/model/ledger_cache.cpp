#include "common/model/ledger_cache.h"

namespace gpuresv {
namespace {

template <class Map> auto* value_in(Map& map, const typename Map::key_type& key) {
    const auto found = map.find(key);
    return found == map.end() ? nullptr : &found->second;
}

template <class Value> std::optional<Value> copy_of(const Value* value) {
    return value ? std::optional(*value) : std::nullopt;
}

template <class Key> LedgerCache::List list_in(const std::map<Key, LedgerCache::List>& lists, const Key& key) {
    return copy_of(value_in(lists, key)).value_or(LedgerCache::List{});
}

// Returns whether that changed the list.
bool set_presence(LedgerCache::List& list, const Reservation& reservation, bool present) {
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

bool Timetable::takes(const Reservation& reservation) {
    const auto& shares = reservation.placement;
    return reservation.is_booking() && !reservation.is_quota() && reservation.losses.empty() &&
           gpus_of(shares) == reservation.gpus &&
           std::all_of(shares.begin(), shares.end(), [](const Share& share) { return share.gpus.size() == 1; });
}

void Timetable::add(const Reservation& booking) {
    by_start_[{booking.span.start, booking.id}] = &booking;
    for (const auto& share : booking.placement) {
        auto& entries = by_node_[share.node];
        entries.insert(std::partition_point(entries.begin(), entries.end(),
                                            [&](const Entry& entry) { return entry.span.start <= booking.span.start; }),
                       {booking.span, booking.id, share.gpus.front(), share.cores, share.memory, booking.payer.user});
    }
}

void Timetable::remove(const Reservation& booking) {
    by_start_.erase({booking.span.start, booking.id});
    for (const auto& share : booking.placement)
        std::erase_if(by_node_[share.node], [&](const Entry& entry) { return entry.booking == booking.id; });
}

const Timetable::Entries& Timetable::on(const std::string& node) const {
    static const Entries none;
    const auto found = by_node_.find(node);
    return found == by_node_.end() ? none : found->second;
}

std::vector<const Reservation*> Timetable::starting_by(Time time) const {
    std::vector<const Reservation*> bookings;
    for (auto entry = by_start_.begin(); entry != by_start_.end() && entry->first.first <= time; ++entry)
        bookings.push_back(entry->second);
    return bookings;
}

Time Timetable::first_start_after(Time time) const {
    const auto next = by_start_.lower_bound({time + 1s, ReservationId::none});
    return next == by_start_.end() ? never : next->first.first;
}

const Reservation* LedgerCache::find(ReservationId id) const { return value_in(reservations_, id); }
const Run* LedgerCache::find(RunId id) const { return value_in(runs_, id); }

LedgerCache::List LedgerCache::of_user(Uid user) const { return list_in(by_user_, user); }

LedgerCache::List LedgerCache::bookings_of(Uid user) const { return list_in(bookings_by_user_, user); }
LedgerCache::List LedgerCache::of_workspace(const std::string& workspace) const {
    return list_in(by_workspace_, workspace);
}
LedgerCache::List LedgerCache::team_bookings(const std::string& workspace) const {
    return list_in(team_bookings_, workspace);
}

Names LedgerCache::workspaces() const {
    Names names;
    for (const auto& [name, list] : by_workspace_)
        names.push_back(name);
    return names;
}

LedgerCache::List LedgerCache::unbilled() const {
    auto found = unbilled_;
    std::erase_if(found, [](const Reservation* reservation) { return reservation->billed; });
    return found;
}

LedgerCache::List LedgerCache::bookings_for(Uid user, const std::string& workspace) const {
    auto found = bookings_of(user);
    std::erase_if(found, [&](const Reservation* own) {
        return own->is_quota() || (own->payer.team && own->payer.workspace == workspace);
    });
    for (const auto* booking : team_bookings(workspace))
        found.push_back(booking);
    return found;
}

void LedgerCache::remember(ReservationId id) {
    if (!changes_.reservations.contains(id))
        changes_.reservations.emplace(id, copy_of(find(id)));
}

void LedgerCache::remember(RunId id) {
    if (!changes_.runs.contains(id))
        changes_.runs.emplace(id, copy_of(find(id)));
}

void LedgerCache::index(const Reservation& reservation, bool present) {
    set_presence(by_user_[reservation.payer.user], reservation, present);
    if (reservation.is_booking())
        set_presence(bookings_by_user_[reservation.payer.user], reservation, present);
    set_presence(by_workspace_[reservation.payer.workspace], reservation, present);
    if (reservation.is_booking() && reservation.payer.team)
        set_presence(team_bookings_[reservation.payer.workspace], reservation, present);
    set_presence(unbilled_, reservation, present);
    if (!set_presence(unlisted_, reservation, present) && !present)
        timetable_.remove(reservation);
}

// Files a reservation that nobody is editing.
void LedgerCache::settle(const Reservation& reservation) {
    set_presence(unbilled_, reservation, !reservation.billed);
    if (Timetable::takes(reservation) && set_presence(unlisted_, reservation, false))
        timetable_.add(reservation);
}

void LedgerCache::put(const Reservation& reservation) {
    if (const auto* replaced = find(reservation.id))
        index(*replaced, false);
    const auto& added = reservations_[reservation.id] = reservation;
    index(added, true);
    settle(added);
}

void LedgerCache::drop(ReservationId id) {
    if (const auto* reservation = find(id)) {
        index(*reservation, false);
        reservations_.erase(id);
    }
}

const Reservation& LedgerCache::add(Reservation reservation) {
    if (reservation.id == ReservationId::none)
        reservation.id = ReservationId{++counters_.reservation};
    remember(reservation.id);
    changes_.closed.erase(reservation.id);
    put(reservation);
    return reservations_.at(reservation.id);
}

const Run& LedgerCache::add(Run run) {
    if (run.id == RunId::none) {
        run.id = RunId{++counters_.run};
        remember(run.id);
    }
    const auto id = run.id;
    return runs_[id] = std::move(run);
}

Reservation& LedgerCache::edit(ReservationId id) {
    remember(id);
    auto& reservation = reservations_.at(id);
    set_presence(unbilled_, reservation, true);
    if (set_presence(unlisted_, reservation, true))
        timetable_.remove(reservation);
    return reservation;
}

Run& LedgerCache::edit(RunId id) {
    remember(id);
    return runs_.at(id);
}

void LedgerCache::hand_over(ReservationId id, const Payer& payer) {
    auto& reservation = edit(id);
    index(reservation, false);
    reservation.payer = payer;
    index(reservation, true);
}

void LedgerCache::close(Reservation reservation) {
    const auto id = reservation.id;
    if (find(id))
        forget(id);
    changes_.closed[id] = std::move(reservation);
}

void LedgerCache::forget(ReservationId id) {
    remember(id);
    drop(id);
    if (!changes_.reservations[id])
        changes_.reservations.erase(id);
}

void LedgerCache::forget(RunId id) {
    remember(id);
    runs_.erase(id);
    if (!changes_.runs[id])
        changes_.runs.erase(id);
}

void LedgerCache::append(Entry entry) {
    if (entry.member == Su::zero && entry.pool == Su::zero)
        return;
    count_spending(entry, 1);
    changes_.entries.push_back(std::move(entry));
}

void LedgerCache::append(Use use) {
    if (!use.span.empty())
        changes_.uses.push_back(std::move(use));
}

void LedgerCache::append(Event event) { changes_.events.push_back(std::move(event)); }

void LedgerCache::count_spending(const BudgetAccount& account, Time start, Su amount) {
    spending_[account][start - start.time_since_epoch() % spending_slice] += amount;
}

void LedgerCache::count_spending(const Entry& entry, int sign) {
    count_spending({entry.payer.workspace, entry.payer.user}, entry.period, scaled(entry.member, sign, 1));
    count_spending({entry.payer.workspace, {}}, entry.period, scaled(entry.pool, sign, 1));
}

Su LedgerCache::spent(const BudgetAccount& account, Interval period) const {
    Su total{};
    if (const auto* slices = value_in(spending_, account))
        for (auto slice = slices->lower_bound(period.start); slice != slices->end() && slice->first < period.end;
             ++slice)
            total += slice->second;
    return total;
}

void LedgerCache::number_from(std::int64_t first) {
    committed_counters_.reservation = counters_.reservation = std::max(counters_.reservation, first - 1);
}

void LedgerCache::commit() {
    for (const auto& [id, before] : changes_.reservations)
        if (const auto* reservation = find(id))
            settle(*reservation);
    changes_ = {};
    committed_counters_ = counters_;
}

void LedgerCache::roll_back() {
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
