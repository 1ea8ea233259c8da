#include "common/slurm/observer.h"

#include "common/slurm/read_cluster.h"
#include "common/slurm/read_reservations.h"

#include <slurm/slurm_errno.h>

namespace gpuresv::slurm {
namespace {

// Slurm does not mark every change, such as a held job's dependency being met. So its stamps are trusted only for this
// long, or on a very long queue for so many times as long as that takes to read.
constexpr Watchlist::Clock::duration stamp_lifetime = 30s;
constexpr int reads_per_stamp_lifetime = 500;
// Nothing tells when a job has been cleared off its nodes. One that takes longer is found with the whole queue.
constexpr Duration usual_clean_up = 30s;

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

void Observer::forget() { last_.reset(); }

bool Observer::refresh_jobs() {
    const auto begun = Clock::now();
    const bool sent = refresh(jobs_, stamps_.jobs, "jobs",
                              [](auto since, auto out) { return slurm_load_jobs(since, out, job_details); });
    watchlist_.note_whole_queue(begun, sent ? std::optional(Clock::now() - begun) : std::nullopt);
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
        qos_flags_ = load_qos_flags();
    }
    return partitions ? Change::settings : nodes || reservations ? Change::nodes_or_reservations : Change::none;
}

Observer::FreshJobs Observer::merge(const std::set<Uid>& users, const Messages& messages, const Observation& earlier) {
    std::vector<Job> fresh;
    for (const auto& message : messages)
        for (auto& job : job_reader_.read(*message, *nodes_, earlier.cluster, qos_flags_))
            fresh.push_back(std::move(job));
    sort_by_id(fresh);
    return with_jobs_of(users, std::move(fresh), earlier.jobs);
}

void Observer::follow(const std::vector<Job>& jobs, const Observation* earlier) {
    starting_.clear();
    for (const auto& job : jobs) {
        if (job.phase == Job::Phase::pending && job.grant())
            starting_.insert(job.user);
        if (job.completing && earlier)
            if (const auto* before = earlier->job(job.id); !before || !before->completing)
                watch(job.user, usual_clean_up);
    }
}

std::shared_ptr<const Observation> Observer::observe(const Config& config) {
    // Taken out first, so that a failure halfway leaves nothing that looks current.
    const auto earlier = std::exchange(last_, nullptr);
    for (const auto user : starting_)
        watch(user);
    const auto begun = Clock::now();
    if (!earlier ||
        begun - stamps_cleared_ > std::max(stamp_lifetime, watchlist_.whole_queue_took() * reads_per_stamp_lifetime)) {
        stamps_ = {};
        stamps_cleared_ = begun;
    }
    const auto users = stamps_.jobs == 0 ? std::nullopt : watchlist_.instead_of_all(earlier->jobs, begun);
    watchlist_.forget_until(begun);
    saw_part_ = users.has_value();
    // Nor does it mark why it has not started a job that was released.
    if (!users && !starting_.empty())
        stamps_.jobs = 0;
    const auto part = users ? load_jobs_of(*users) : Messages{};
    bool queue = !users && refresh_jobs();
    const auto change = refresh_the_rest();
    if (!queue && change == Change::none && part.empty())
        return last_ = earlier;

    auto seen = std::make_shared<Observation>();
    read_cluster(*seen, *nodes_, *partitions_, *settings_, config);
    read_reservations(*seen, *reservations_, *nodes_, current_time());
    job_reader_.forget_unused_states();
    FreshJobs fresh;
    const auto cpus = allocated_cpus(*nodes_, seen->cluster);
    const auto stray = [&] { return stray_cpus(cpus, seen->cluster, fresh ? *fresh : earlier->jobs); };
    const bool reshaped =
        change == Change::settings || seen->cluster != earlier->cluster || seen->all_nodes != earlier->all_nodes;
    if (users && !reshaped) {
        fresh = merge(*users, part, *earlier);
        // A node speaks just before its job ends, which may thus fall between the two calls.
        if (misses_a_job(stray_cpus_, stray()))
            fresh = merge(*users, load_jobs_of(*users), *earlier);
    }
    if (!queue && (reshaped || (users && misses_a_job(stray_cpus_, stray())))) {
        fresh.reset();
        stamps_.jobs = 0;
        queue = refresh_jobs();
    }
    if (queue)
        fresh = job_reader_.read(*jobs_, *nodes_, seen->cluster, qos_flags_);
    // It is the largest thing that the daemon ever holds.
    if (config.mode != Mode::observe)
        jobs_.reset();
    // One may have started while the queue was being read.
    if (const auto before = std::exchange(stray_cpus_, stray()); misses_a_job(before, stray_cpus_))
        watch_everyone();

    if (!reshaped && (!fresh || *fresh == earlier->jobs) && seen->all_but_jobs() == earlier->all_but_jobs())
        return last_ = earlier;
    if (fresh)
        follow(*fresh, earlier.get());
    seen->jobs = fresh ? std::move(*fresh) : std::vector(earlier->jobs);
    return last_ = std::move(seen);
}

} // namespace gpuresv::slurm
