#include "spank_gpuresv/grant_feed.h"

#include "common/slurm/library.h"

namespace gpuresv {
namespace {

// How soon a restarted daemon learns of the step again.
constexpr auto notify_interval = 10s;
constexpr auto notify_interval_at_risk = 1s;
// Anyone can send a datagram, so notifications may cause only this many reads a second.
constexpr int most_quick_reads = 3;
// In one update, so that a flood of them cannot keep the watcher from a stop.
constexpr int most_datagrams = 100;
constexpr auto reading_poll_interval = 10ms;

// Nothing if slurmctld does not answer, and a job without a number if it is not gated any more.
std::optional<slurm::GatedJob> read_job(std::uint32_t record) {
    std::optional<slurm::GatedJob> job;
    try {
        job = slurm::load_gated_job(record).value_or(slurm::GatedJob{});
        if (std::exchange(job->limit_in_doubt, false))
            slurm::send_order(job->id, record, {.kind = Order::Kind::update, .attempt = job->attempt});
    } catch (const slurm::Error&) {
        // The job runs on as it was. It is asked again at the next notification, or after a long silence.
    }
    return job;
}

} // namespace

GrantFeed::GrantFeed(const JobFiles& files, slurm::GatedJob job) : files_(files), job_(std::move(job)) {}

void GrantFeed::notify_daemon(NodeNotification::Kind kind) {
    // The daemon may have come back on another port.
    if (std::exchange(daemons_port_, grant().notification_port) != grant().notification_port)
        daemons_.clear();
    if (daemons_.empty())
        for (const auto& host : slurm::controllers())
            if (const auto address = host_address(host, grant().notification_port))
                daemons_.push_back(*address);
    if (!socket_ && !daemons_.empty())
        socket_ = datagram_socket(daemons_.front().storage.ss_family);
    for (const auto& daemon : daemons_)
        send_datagram(socket_, NodeNotification{kind, files_.record(), grant().serial}.text(), daemon);
    last_notified_ = Clock::now();
}

void GrantFeed::drop_guarantee_and_stop() {
    Grant bare{.attempt = job_.attempt,
               .serial = grant().serial,
               .grace = grant().grace,
               .notification_port = grant().notification_port};
    bare.serial += bare == grant() ? 0 : 1;
    job_.state.grant = bare;
}

void GrantFeed::accept(const std::optional<slurm::GatedJob>& job) {
    if (job && job->id.number == 0)
        drop_guarantee_and_stop();
    else if (job && job->attempt == job_.attempt && job->state.grant_for(job_.attempt) &&
             job->state.grant->serial >= grant().serial)
        job_ = *job;
}

void GrantFeed::begin_reading() {
    quick_reads_ = Clock::now() - last_read_ < 1s ? quick_reads_ + 1 : 0;
    last_read_ = last_heard_ = Clock::now();
    job_.limit_in_doubt = false;
    reading_ = std::async(std::launch::async, read_job, files_.record());
}

// Returns whether no read is under way any more.
bool GrantFeed::finish_reading(Clock::time_point give_up) {
    if (reading_.valid() && reading_.wait_until(give_up) == std::future_status::ready) {
        accept(reading_.get());
        // A notification that came during the read may still be news. An earlier one is dealt with, true or not.
        if (last_heard_ == last_read_)
            announced_serial_ = 0;
    }
    return !reading_.valid();
}

void GrantFeed::reload(Clock::time_point give_up) {
    // One that is under way may have been answered before a change.
    if (!finish_reading(give_up))
        return;
    begin_reading();
    finish_reading(give_up);
}

// Most stops begin at the earliest time that the warning gave, so just after that it is worth asking sooner.
GrantFeed::Clock::duration GrantFeed::silence_allowed() const {
    const auto& warning = grant().warning;
    const bool stop_is_likely = warning && !grant().deadline &&
                                Interval{warning->earliest_stop, warning->earliest_stop + 6s}.contains(current_time());
    return stop_is_likely ? 2 * notify_interval_at_risk : longest_silence;
}

GrantFeed::Clock::time_point GrantFeed::update() {
    for (int count = 0; socket_ && count < most_datagrams; ++count) {
        const auto datagram = receive_datagram(socket_);
        if (!datagram)
            break;
        if (const auto heard = NodeNotification::parse(datagram->text);
            heard && heard->kind == NodeNotification::Kind::current && heard->record == files_.record()) {
            announced_serial_ = heard->serial;
            last_heard_ = Clock::now();
        }
    }
    if (behind())
        accept(files_.known_to_others());
    const bool idle = finish_reading(Clock::now());
    const bool may_read = quick_reads_ < most_quick_reads || Clock::now() - last_read_ >= 1s;
    if (idle && ((behind() && may_read) || job_.limit_in_doubt || Clock::now() - last_heard_ >= silence_allowed()))
        begin_reading();
    const auto interval = grant().warning || behind() ? notify_interval_at_risk : notify_interval;
    if (Clock::now() - last_notified_ >= interval)
        notify_daemon(NodeNotification::Kind::watching);
    return reading_.valid() ? Clock::now() + reading_poll_interval : last_notified_ + interval;
}

} // namespace gpuresv
