#include "common/slurm/observer.h"

#include "common/slurm/release.h"

#include <slurm/slurm_errno.h>

namespace gpuresv::slurm {
namespace {

constexpr std::uint16_t job_details = SHOW_ALL | SHOW_DETAIL | SHOW_LOCAL;

auto load_jobs_of(const std::set<Uid>& users) {
    std::vector<Owned<job_info_msg_t, free_jobs>> messages;
    for (const auto user : users) {
        job_info_msg_t* raw = nullptr;
        check(slurm_load_job_user(&raw, format_as(user), job_details), "read Slurm's jobs");
        messages.emplace_back(raw);
    }
    return messages;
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

bool Observer::refresh_jobs(PollingPolicy& polling) {
    const auto begun = Clock::now();
    const bool sent = refresh(jobs_, stamps_.jobs, "jobs",
                              [](auto since, auto out) { return slurm_load_jobs(since, out, job_details); });
    polling.on_whole_queue(begun, sent ? std::optional(Clock::now() - begun) : std::nullopt);
    saw_part_ = false;
    return sent;
}

Observer::Change Observer::refresh_the_rest() {
    const bool nodes = refresh(nodes_, stamps_.nodes, "nodes",
                               [](auto since, auto out) { return slurm_load_node(since, out, SHOW_ALL | SHOW_LOCAL); });
    const bool partitions = refresh(partitions_, stamps_.partitions, "partitions", [](auto since, auto out) {
        return slurm_load_partitions(since, out, SHOW_ALL | SHOW_LOCAL);
    });
    const bool reservations = refresh(reservations_, stamps_.reservations, "reservations", slurm_load_reservations);
    if (time_t always = 0; partitions) {
        refresh(settings_, always, "configuration", slurm_load_ctl_conf);
        qos_ = load_qos();
        switches_ = load_switches(*settings_);
    }
    return partitions ? Change::settings : nodes || reservations ? Change::nodes_or_reservations : Change::none;
}

Observer::FreshJobs Observer::merge(const std::set<Uid>& users, const Messages& messages, const Observation& earlier) {
    std::vector<Job> fresh;
    for (const auto& message : messages)
        for (auto& job : job_reader_.read(*message, *nodes_, earlier.cluster, qos_))
            fresh.push_back(std::move(job));
    sort_by_id(fresh);
    return with_jobs_of(users, std::move(fresh), earlier.jobs);
}

std::shared_ptr<const Observation> Observer::observe(const Config& config, PollingPolicy& polling) {
    // It is taken out first, so that a failure halfway leaves nothing that looks current.
    const auto earlier = std::exchange(last_, nullptr);
    const auto read = polling.begin_read(earlier.get(), Clock::now());
    const auto& users = read.users;
    if (read.force_all)
        stamps_ = {};
    // Slurm 22.05 does not count it as a change when its power saving stops or starts a node.
    if (!SLURM_SINCE(24, 11) && settings_ && settings_->suspend_program && stamps_.nodes < to_unix(current_time()))
        stamps_.nodes = 0;
    if (read.force_jobs)
        stamps_.jobs = 0;
    saw_part_ = users.has_value();
    const auto part = users ? load_jobs_of(*users) : Messages{};
    bool got_queue = !users && refresh_jobs(polling);
    const auto change = refresh_the_rest();
    if (!got_queue && change == Change::none && part.empty())
        return last_ = earlier;

    auto seen = std::make_shared<Observation>();
    read_cluster(*seen, *nodes_, *partitions_, *settings_, config);
    seen->cluster.topology = read_topology(switches_, *nodes_, *settings_, seen->cluster);
    read_preemption(seen->cluster, *partitions_, *settings_, qos_);
    read_reservations(*seen, *reservations_, *nodes_, current_time());
    job_reader_.forget_unused_states();
    const auto cpus = allocated_cpus(*nodes_, seen->cluster);
    FreshJobs fresh;
    std::vector<int> stray;
    const auto take = [&](FreshJobs jobs) {
        fresh = std::move(jobs);
        stray = stray_cpus(cpus, seen->cluster, fresh ? *fresh : earlier->jobs);
    };
    // Jobs are read in terms of the nodes and settings, so the known ones cannot be kept when those change.
    const bool reshaped =
        change == Change::settings || seen->cluster != earlier->cluster || seen->all_nodes != earlier->all_nodes;
    if (users && !reshaped) {
        take(merge(*users, part, *earlier));
        // A node notifies just before its job ends, so the end may fall between reading the jobs and the nodes.
        if (polling.has_missed_a_job(stray))
            take(merge(*users, load_jobs_of(*users), *earlier));
    }
    if (!got_queue && (reshaped || (users && polling.has_missed_a_job(stray)))) {
        fresh.reset();
        stamps_.jobs = 0;
        got_queue = refresh_jobs(polling);
    }
    if (got_queue)
        take(job_reader_.read(*jobs_, *nodes_, seen->cluster, qos_));
    else if (!users)
        take(std::nullopt);
    // Slurm's message is the largest thing that the daemon ever holds.
    if (config.mode != Mode::observe)
        jobs_.reset();
    polling.on_stray_cpus(std::move(stray), Clock::now());

    if (!reshaped && (!fresh || *fresh == earlier->jobs) && seen->all_but_jobs() == earlier->all_but_jobs())
        return last_ = earlier;
    if (fresh)
        polling.on_changed_jobs(*fresh, earlier.get(), Clock::now());
    seen->jobs = fresh ? std::move(*fresh) : std::vector(earlier->jobs);
    return last_ = std::move(seen);
}

} // namespace gpuresv::slurm
