#include "common/slurm/observer.h"

#include "common/slurm/queue_part.h"
#include "common/slurm/read_cluster.h"
#include "common/slurm/release.h"

#include <slurm/slurm_errno.h>

namespace gpuresv::slurm {
namespace {

// Slurm does not mark every change, such as a held job's dependency being met. So all is read regardless after this
// time, or for a very long queue after so many times as long as that takes.
constexpr Watchlist::Clock::duration full_read_interval = 30s;
constexpr int rest_before_full_read = 100;

int allocated_cpus(const node_info_t& node) {
#if SLURM_SINCE(25, 5)
    return node.alloc_cpus;
#else
    std::uint16_t cpus = 0;
    slurm_get_select_nodeinfo(node.select_nodeinfo, SELECT_NODEDATA_SUBCNT, NODE_STATE_ALLOCATED, &cpus);
    return cpus;
#endif
}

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

bool Observer::refresh_jobs() {
    const auto begun = Clock::now();
    const bool sent = refresh(jobs_, stamps_.jobs, "jobs",
                              [](auto since, auto out) { return slurm_load_jobs(since, out, job_details); });
    watchlist_.note_whole_queue(begun, sent ? std::optional(Clock::now() - begun) : std::nullopt);
    extent_ = Extent::whole_queue;
    return sent;
}

Names Observer::nodes_with_other_load(const Cluster& cluster) {
    allocated_cpus_.resize(cluster.nodes.size());
    Names changed;
    for (const auto& node : std::span(nodes_->node_array, nodes_->record_count))
        if (const auto index = cluster.find(text_of(node.name)))
            if (const int cpus = allocated_cpus(node); std::exchange(allocated_cpus_[*index], cpus) != cpus)
                changed.emplace_back(node.name);
    return changed;
}

std::shared_ptr<const Observation> Observer::observe(const Config& config, Extent at_least) {
    // Taken out first, so that a failure halfway leaves nothing that looks current.
    const auto earlier = std::exchange(last_, nullptr);
    const auto begun = Clock::now();
    if (!earlier ||
        begun - last_in_full_ > std::max(full_read_interval, watchlist_.whole_queue_took() * rest_before_full_read)) {
        stamps_ = {};
        last_in_full_ = begun;
        at_least = Extent::whole_queue;
    }
    std::optional<QueuePart> part;
    if (at_least == Extent::watched_users)
        if (auto users = watchlist_.instead_of_all(earlier->jobs, begun))
            part.emplace(std::move(*users), earlier->jobs);
    watchlist_.forget_until(begun);
    extent_ = Extent::watched_users;
    // Nor does it mark why it has not started a job that was released.
    if (!part && earlier && std::any_of(earlier->jobs.begin(), earlier->jobs.end(), std::mem_fn(&Job::is_released)))
        stamps_.jobs = 0;
    bool jobs = !part && refresh_jobs();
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
    if (!jobs && !nodes && !partitions && !reservations && (!part || part->is_empty()))
        return last_ = earlier;

    auto seen = std::make_shared<Observation>();
    read_cluster(*seen, *nodes_, *partitions_, *settings_, config);
    read_reservations(*seen, *reservations_, *nodes_, current_time());
    const auto changed_nodes = nodes_with_other_load(seen->cluster);
    if (!jobs && (partitions || seen->cluster != earlier->cluster || seen->all_nodes != earlier->all_nodes ||
                  (part && !part->accounts_for(changed_nodes, *nodes_)))) {
        stamps_.jobs = 0;
        jobs = refresh_jobs();
    }
    job_reader_.forget_unused_states();
    const auto read = [&](const job_info_msg_t& message) {
        return job_reader_.read(message, *nodes_, seen->cluster, qos_flags_);
    };
    auto fresh = jobs ? read(*jobs_) : part ? part->merged(read) : std::nullopt;
    // It is the largest thing that the daemon ever holds.
    if (config.mode != Mode::observe)
        jobs_.reset();
    if (!partitions && (!fresh || *fresh == earlier->jobs) && seen->all_but_jobs() == earlier->all_but_jobs())
        return last_ = earlier;
    seen->jobs = fresh ? std::move(*fresh) : std::vector(earlier->jobs);
    return last_ = std::move(seen);
}

} // namespace gpuresv::slurm
