#include "common/app/backend.h"
#include "common/decide/messages.h"
#include "common/ledger/book.h"
#include "common/ledger/changes.h"

#include <fmt/core.h>

namespace gpuresv::app {
namespace {

// The app keeps cancelled rows, so a list that lacks a booking is taken to be incomplete. Only if it stays away so long
// has it been deleted.
constexpr Duration patience_with_gaps = 5min;
constexpr std::string_view superseded = "superseded";

// By row, the one that it continues.
using Sources = std::map<ReservationId, ReservationId>;

// The latest first. A booking may have been continued more than once since the last poll.
std::vector<ReservationId> predecessors_of(const Pass& pass, ReservationId id, const Sources& sources) {
    const auto& closed = pass.ledger.changes().closed;
    std::set<ReservationId> found;
    // A source is always the older row.
    while (sources.contains(id) && sources.at(id) < id) {
        found.insert(id = sources.at(id));
        if (const auto* known = closed.contains(id) ? &closed.at(id) : pass.ledger.find(id))
            found.insert(known->booking().predecessors.begin(), known->booking().predecessors.end());
    }
    return {found.rbegin(), found.rend()};
}

// Null if none of them is.
const Reservation* first_live_booking(const Pass& pass, const std::vector<ReservationId>& ids) {
    for (const auto id : ids)
        if (const auto* booking = pass.ledger.find(id); booking && booking->is_booking())
            return booking;
    return nullptr;
}

void end_here(Pass& pass, State& app, const Reservation& booking) {
    end_booking(pass, booking, Reservation::State::cancelled, by_gpuresv, false);
    expect_room(app, pass.now);
}

void copy_details(Pass& pass, const Reservation& own, const Reservation& row) {
    const auto of_any = [](auto& one) { return std::tie(one.app_cost, one.cancel_reason); };
    const auto of_booking = [](auto& one) { return std::tie(one.name, one.per_user, one.keep); };
    if (of_any(own) != of_any(row))
        of_any(pass.ledger.edit(own.id)) = of_any(row);
    if (own.is_booking() && of_booking(own.booking()) != of_booking(row.booking()))
        of_booking(pass.ledger.edit(own.id).edit_booking()) = of_booking(row.booking());
}

void follow_cancelled_lease(Pass& pass, const Reservation& lease) {
    const auto* run = pass.run_of(lease.holder().job.value());
    if (!run || !run->running() || run->best_effort)
        return;
    const auto title = lease.title();
    pass.change(*run, [&](Run& edited) {
        cut_chain(pass, edited, pass.now);
        edited.yields = true;
    });
    pass.announce(*run, Code::ReservationCancelled,
                  fmt::format("Its {} was cancelled in the reservation app. {}", title,
                              guarantee_message(pass, pass.ledger, *run)));
}

// What has been superseded serves its jobs until they have moved on, or there is nothing left to move to.
void follow_cancelled(Pass& pass, State& app, const Reservation& row, const Sources& sources) {
    if (const auto* old = first_live_booking(pass, predecessors_of(pass, row.id, sources));
        old && old->cancel_reason == superseded && row.cancel_reason != superseded)
        end_here(pass, app, *old);
    const auto* own = pass.ledger.find(row.id);
    if (!own)
        return;
    copy_details(pass, *own, row);
    if (own->is_booking() && (row.cancel_reason != superseded || !pass.has_runs(*own)))
        end_here(pass, app, *own);
    else if (!own->is_booking() && row.cancel_reason != superseded)
        follow_cancelled_lease(pass, *own);
}

// A crash or a lost answer can leave a lease that nobody here knows of. A young one may yet come back by its key.
void give_back_if_orphaned(Pass& pass, State& app, const Reservation& lease) {
    const auto& held = app.held;
    if (lease.span.start + longest_delay < pass.now && lease.span.end > pass.now + longest_delay &&
        std::none_of(held.begin(), held.end(), [&](const auto& entry) { return entry.second.lease.id == lease.id; }))
        give_back(pass, app, lease);
}

BookingShape shape_for(const Pass& pass, const Reservation& row) {
    try {
        return shaped_booking(pass.cluster(),
                              {.gpu_class = row.gpu_class(), .gpus = row.gpu_total(), .nodes = row.shape.nodes})
            .shape;
    } catch (const Refusal&) {
        // The app counts more GPUs than there are. Repair places what it can, and tells the owner.
        return {.nodes = row.gpu_total()};
    }
}

Reservation as_new_booking(Pass& pass, Reservation row) {
    pass.timers.set(row.span.end);
    row.shape = shape_for(pass, row);
    row.billed = true;
    row.edit_booking().idle_since = std::max(row.span.start, pass.now);
    return row;
}

void grow_to(Pass& pass, State& app, const Reservation& booking, Time end) {
    auto& cut_short = app.cut_short;
    if (end <= booking.span.end || lengthen(pass, booking, end))
        cut_short.erase(booking.id);
    else if (cut_short.insert(booking.id).second)
        pass.tell(booking, Code::ReservationDegraded,
                  fmt::format("The reservation app has your {} up to {}, but its nodes are promised to others by then. "
                              "It grows by itself if room appears; about the cost, {}.",
                              booking.summary(pass.zone()), pass.zone().text(end), pass.config.ask_staff()));
}

// The new booking takes over the old one's nodes and jobs, so that no guarantee is at risk in between.
void continue_booking(Pass& pass, State& app, const Reservation& old, const Reservation& row) {
    auto next = as_new_booking(pass, row);
    next.span = {std::min(row.span.start, std::max(old.span.start, pass.now)), old.span.end};
    next.placement = old.placement;
    next.shape = row.gpus == old.gpus ? old.shape : next.shape;
    pass.move(old, {});
    const auto& added = pass.add(std::move(next));
    const auto runs = pass.runs_in(old);
    for (const auto* run : runs)
        pass.change(*run, [&](Run& edited) {
            for (auto& link : edited.chain)
                if (link.booking == old.id)
                    link.reservation = link.booking = added.id;
        });
    const auto from = old.title();
    end_here(pass, app, old);
    grow_to(pass, app, added, row.span.end);
    for (const auto* run : runs)
        pass.announce(*run, Code::ReservationRelinked,
                      fmt::format("Moved from {} to {}, which continues it.", from, added.summary(pass.zone())));
}

bool covers(const Reservation& row, const Reservation& own, Time now) {
    return row.gpu_class() == own.gpu_class() && row.gpu_total() >= own.gpu_total() && row.span.end >= own.span.end &&
           row.span.start <= std::max(own.span.start, now + longest_delay) && row.payer.user == own.payer.user &&
           row.payer.workspace == own.payer.workspace;
}

void follow_change(Pass& pass, State& app, const Reservation& own, const Reservation& row) {
    copy_details(pass, own, row);
    if (row.payer.user != own.payer.user && row.payer.workspace == own.payer.workspace)
        hand_over(pass, own, row.payer);
    if (covers(row, own, pass.now) && row.gpus == own.gpus && row.span.start >= own.span.start)
        return grow_to(pass, app, own, row.span.end);
    // Its jobs move into it again as far as they fit.
    auto changed = as_new_booking(pass, row);
    changed.edit_booking().predecessors = own.booking().predecessors;
    end_here(pass, app, own);
    pass.add(std::move(changed));
}

void follow_new_booking(Pass& pass, State& app, Reservation row, const Sources& sources) {
    row.edit_booking().predecessors = predecessors_of(pass, row.id, sources);
    const auto* old = first_live_booking(pass, row.booking().predecessors);
    if (old && covers(row, *old, pass.now))
        return continue_booking(pass, app, *old, row);
    if (old)
        end_here(pass, app, *old);
    pass.add(as_new_booking(pass, std::move(row)));
}

void follow_rows(Pass& pass, State& app, const Listing& listing) {
    const auto classes = pass.cluster().classes();
    Sources sources;
    std::vector<const Row*> live;
    for (const auto& row : listing.rows) {
        const auto id = row.reservation.id;
        if (listing.overtaken.contains(id) || app.cancellations.contains(id))
            continue;
        if (row.continued_from != ReservationId::none)
            sources[id] = row.continued_from;
        if (row.reservation.state != Reservation::State::live)
            follow_cancelled(pass, app, row.reservation, sources);
        else if (contains(classes, row.reservation.gpu_class()))
            live.push_back(&row);
    }
    for (const auto* row : live) {
        const auto& reservation = row->reservation;
        const auto* own = pass.ledger.find(reservation.id);
        if (!reservation.is_booking()) {
            if (!own)
                give_back_if_orphaned(pass, app, reservation);
        } else if (own && own->is_booking()) {
            follow_change(pass, app, *own, reservation);
        } else if (!own && reservation.span.end > pass.now) {
            follow_new_booking(pass, app, reservation, sources);
            if (listing.scope == Listing::Scope::some_rows)
                app.unconfirmed.insert(reservation.id);
        }
    }
}

std::vector<const Reservation*> left_out_by(const Pass& pass, const Listing& listing) {
    auto bookings = listing.scope == Listing::Scope::one_user ? pass.ledger.of_user(listing.user) : LedgerCache::List{};
    if (listing.scope == Listing::Scope::everyone)
        for (const auto& [id, reservation] : pass.ledger.reservations())
            bookings.push_back(&reservation);
    std::erase_if(bookings, [&](const Reservation* own) {
        return !own->is_booking() || own->span.end <= pass.now || listing.listed.contains(own->id) ||
               listing.overtaken.contains(own->id);
    });
    return bookings;
}

// No job is stopped for a row that is merely absent.
void weigh_absences(Pass& pass, State& app, const Listing& listing) {
    const auto earlier = std::exchange(app.missing, {});
    app.gap.clear();
    for (const auto* booking : left_out_by(pass, listing)) {
        const Time since = earlier.contains(booking->id) ? earlier.at(booking->id) : pass.now;
        app.missing[booking->id] = since;
        if (!app.unconfirmed.contains(booking->id) && pass.now < since + patience_with_gaps)
            app.gap = "its list of reservations is incomplete";
        else if (!pass.has_runs(*booking))
            end_here(pass, app, *booking);
    }
    std::erase_if(app.unconfirmed,
                  [&](ReservationId id) { return listing.listed.contains(id) || !pass.ledger.find(id); });
    std::erase_if(app.cut_short, [&](ReservationId id) { return !pass.ledger.find(id); });
}

} // namespace

void follow_listings(Pass& pass, State& app) {
    const auto cancelled = std::exchange(app.cancelled, {});
    for (const auto& ended : cancelled)
        // Of an orphan, less is known than the record may already hold.
        if (!pass.ledger.find(ended.id) && (ended.holder().job || ended.is_booking()))
            pass.ledger.close(ended);
    for (auto& listing : std::exchange(app.listings, {})) {
        for (const auto& ended : cancelled)
            listing.overtaken.insert(ended.id);
        follow_rows(pass, app, listing);
        if (listing.scope == Listing::Scope::everyone)
            weigh_absences(pass, app, listing);
        // A booking that has left one user's list may have gone to another.
        if (listing.scope == Listing::Scope::one_user && !left_out_by(pass, listing).empty()) {
            app.poll_wanted = app.poll_wanted.value_or(pass.now);
            continue;
        }
        for (const auto job : listing.jobs) {
            app.new_jobs.erase(job);
            app.checked_jobs.insert(job);
        }
    }
}

} // namespace gpuresv::app
