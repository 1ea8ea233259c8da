#include "common/decide/requeued.h"

namespace gpuresv {
namespace {

// More than the longest that the job_submit plugin lets a requeued job rest.
constexpr Duration time_to_restart = 15s;

} // namespace

Bookings bookings_open_to(const Pass& pass, const Job& job) {
    const auto& request = job.state->request;
    auto bookings = pass.books.bookings_for(job.user, pass.config.workspace_of(request.account));
    if (job.attempt > 0 && request.signal != 0)
        std::erase_if(bookings, [&](const Reservation* booking) {
            return booking->span.end <= pass.now + std::min(request.signal_lead, pass.config.notice);
        });
    return bookings;
}

Bookings bookings_named_by(const Pass& pass, const Job& job) {
    const auto& request = job.state->request;
    const auto workspace = pass.config.workspace_of(request.account);
    auto bookings = bookings_open_to(pass, job);
    std::erase_if(bookings, [&](const Reservation* booking) {
        return !booking->answers_to(request.booking) || !booking->serves(job.user, workspace);
    });
    return bookings;
}

// The job keeps the grant of its last attempt until it is gated again, so this is decided once for each requeue.
bool has_outlived_its_booking(const Pass& pass, const Job& job) {
    const auto& request = job.state->request;
    const auto& last = job.state->grant;
    if (request.booking.empty() || !last || last->attempt == job.attempt || last->booking_cancelled ||
        request.no_overstay || !pass.config.leases)
        return false;
    const auto named = bookings_named_by(pass, job);
    return std::all_of(named.begin(), named.end(), [&](const Reservation* booking) {
        return booking->span.start <= pass.now && booking->span.end <= pass.now + time_to_restart;
    });
}

} // namespace gpuresv
