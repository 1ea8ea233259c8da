#include "common/slurm/observer.h"

#include "common/slurm/read_cluster.h"

#include <slurm/slurm_errno.h>

namespace gpuresv::slurm {
namespace {

// Slurm does not mark every change, such as a held job's dependency being met.
constexpr auto full_read_interval = 30s;

// Returns whether it has changed since `stamp`, which is brought up to date.
template <class Message, auto Free>
bool refresh(Owned<Message, Free>& message, time_t& stamp, const char* what, auto load) {
    Message* raw = nullptr;
    const int result = load(stamp, &raw);
    if (result != SLURM_SUCCESS && errno == SLURM_NO_CHANGE_IN_DATA && stamp != 0)
        return false;
    check(result, std::string("read Slurm's ") + what);
    message.reset(raw);
    stamp = raw->last_update;
    return true;
}

} // namespace

void Observer::forget() { last_.reset(); }

std::shared_ptr<const Observation> Observer::observe(const Config& config) {
    // Taken out first, so that a failure halfway leaves nothing that looks current.
    const auto earlier = std::exchange(last_, nullptr);
    if (const auto now = std::chrono::steady_clock::now(); !earlier || now - last_in_full_ > full_read_interval) {
        stamps_ = {};
        last_in_full_ = now;
    }
    // Nor does it mark why it has not started a job that was released.
    const auto is_starting = [](const Job& job) { return job.phase == Job::Phase::pending && job.grant(); };
    if (earlier && std::any_of(earlier->jobs.begin(), earlier->jobs.end(), is_starting))
        stamps_.jobs = 0;
    const auto refresh_jobs = [&] {
        return refresh(jobs_, stamps_.jobs, "jobs", [](auto since, auto out) {
            return slurm_load_jobs(since, out, SHOW_ALL | SHOW_DETAIL | SHOW_LOCAL);
        });
    };
    bool jobs = refresh_jobs();
    const bool nodes = refresh(nodes_, stamps_.nodes, "nodes",
                               [](auto since, auto out) { return slurm_load_node(since, out, SHOW_ALL | SHOW_LOCAL); });
    const bool partitions = refresh(partitions_, stamps_.partitions, "partitions", [](auto since, auto out) {
        return slurm_load_partitions(since, out, SHOW_ALL | SHOW_LOCAL);
    });
    const bool reservations = refresh(reservations_, stamps_.reservations, "reservations", slurm_load_reservations);
    if (time_t always = 0; partitions) {
        refresh(settings_, always, "configuration", slurm_load_ctl_conf);
        qos_flags_ = load_qos_flags();
    }
    if (!jobs && !nodes && !partitions && !reservations)
        return last_ = earlier;

    auto seen = std::make_shared<Observation>();
    read_cluster(*seen, *nodes_, *partitions_, *settings_, config);
    read_reservations(*seen, *reservations_, *nodes_, current_time());
    if (!jobs && (partitions || seen->cluster != earlier->cluster || seen->all_nodes != earlier->all_nodes)) {
        stamps_.jobs = 0;
        jobs = refresh_jobs();
    }
    seen->jobs = jobs ? job_reader_.read(*jobs_, *nodes_, seen->cluster, qos_flags_) : earlier->jobs;
    // It is the largest thing that the daemon ever holds.
    if (config.mode != Mode::observe)
        jobs_.reset();
    return last_ = std::move(seen);
}

} // namespace gpuresv::slurm
