#include "common/slurm/observer.h"

#include "common/slurm/read_cluster.h"

#include <slurm/slurm_errno.h>

namespace gpuresv::slurm {
namespace {

// Slurm does not mark every change, such as a held job's dependency being met.
constexpr auto full_read_interval = 30s;

// Returns whether it changed.
template <class Message, auto Free> bool refresh(Owned<Message, Free>& message, const char* what, auto load) {
    Message* raw = nullptr;
    const int result = load(message ? message->last_update : 0, &raw);
    if (result != SLURM_SUCCESS && errno == SLURM_NO_CHANGE_IN_DATA && message)
        return false;
    check(result, std::string("read Slurm's ") + what);
    message.reset(raw);
    return true;
}

} // namespace

void Observer::forget() { last_.reset(); }

std::shared_ptr<const Observation> Observer::observe(const Config& config) {
    // Taken out first, so that a failure halfway leaves nothing that looks current.
    const auto earlier = std::exchange(last_, nullptr);
    if (const auto now = std::chrono::steady_clock::now(); !earlier || now - last_in_full_ > full_read_interval) {
        jobs_.reset();
        nodes_.reset();
        partitions_.reset();
        reservations_.reset();
        last_in_full_ = now;
    }
    // Nor does it mark why it has not started a job that was released.
    const auto is_starting = [](const Job& job) { return job.phase == Job::Phase::pending && job.grant(); };
    if (earlier && std::any_of(earlier->jobs.begin(), earlier->jobs.end(), is_starting))
        jobs_.reset();
    const bool jobs = refresh(jobs_, "jobs", [](auto since, auto out) {
        return slurm_load_jobs(since, out, SHOW_ALL | SHOW_DETAIL | SHOW_LOCAL);
    });
    const bool nodes = refresh(nodes_, "nodes",
                               [](auto since, auto out) { return slurm_load_node(since, out, SHOW_ALL | SHOW_LOCAL); });
    const bool partitions = refresh(partitions_, "partitions", [](auto since, auto out) {
        return slurm_load_partitions(since, out, SHOW_ALL | SHOW_LOCAL);
    });
    const bool reservations = refresh(reservations_, "reservations", slurm_load_reservations);
    if (partitions) {
        settings_.reset();
        refresh(settings_, "configuration", slurm_load_ctl_conf);
        qos_flags_ = load_qos_flags();
    }
    if (!jobs && !nodes && !partitions && !reservations)
        return last_ = earlier;

    auto seen = std::make_shared<Observation>();
    read_cluster(*seen, *nodes_, *partitions_, *settings_, config);
    read_reservations(*seen, *reservations_, *nodes_, current_time());
    seen->jobs = job_reader_.read(*jobs_, *nodes_, seen->cluster, qos_flags_);
    return last_ = std::move(seen);
}

} // namespace gpuresv::slurm
