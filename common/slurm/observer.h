// Reads the whole cluster from slurmctld, fetching only what has changed since the last time.
#pragma once

#include "common/config/config.h"
#include "common/slurm/accounting.h"
#include "common/slurm/queue_part.h"
#include "common/slurm/read_jobs.h"
#include "common/slurm/watchlist.h"

namespace gpuresv::slurm {

class Observer {
public:
    // Returns the last one again if nothing in it has changed. Throws slurm::Error unless every part could be read.
    std::shared_ptr<const Observation> observe(const Config& config);
    // Whether the last observation read only the watched users' jobs, and whether the next would.
    bool saw_part() const { return saw_part_; }
    bool would_see_part() const { return last_ && watchlist_.instead_of_all(last_->jobs, Clock::now()); }

    // Their jobs have changed, or will within so long.
    void watch(Uid user, Duration within = 0s) { watchlist_.add(user, Clock::now() + within); }
    void watch_everyone(Duration within = 0s) { watchlist_.add_everyone(Clock::now() + within); }

    // Makes the next observation start from nothing.
    void forget();

    // Slurm's own messages behind the last observation. The jobs are kept only in observe mode.
    const job_info_msg_t& jobs() const { return *jobs_; }
    const node_info_msg_t& nodes() const { return *nodes_; }
    const partition_info_msg_t& partitions() const { return *partitions_; }
    const slurm_conf_t& settings() const { return *settings_; }

private:
    using Clock = Watchlist::Clock;

    // When Slurm last sent each part; 0 if it is to be read in any case.
    struct Stamps {
        time_t jobs = 0;
        time_t nodes = 0;
        time_t partitions = 0;
        time_t reservations = 0;
    };

    enum class Change { none, nodes_or_reservations, settings };
    // Nothing if they are as they were.
    using FreshJobs = std::optional<std::vector<Job>>;
    using Messages = std::vector<Owned<job_info_msg_t, free_jobs>>;

    bool refresh_jobs();
    Change refresh_the_rest();
    FreshJobs merge(const std::set<Uid>& users, const Messages& messages, const Observation& earlier);
    // Sees to it that jobs which are starting or ending are read again.
    void follow(const std::vector<Job>& jobs, const Observation* earlier);

    Stamps stamps_;
    Owned<job_info_msg_t, free_jobs> jobs_;
    Owned<node_info_msg_t, free_nodes> nodes_;
    Owned<partition_info_msg_t, slurm_free_partition_info_msg> partitions_;
    Owned<reserve_info_msg_t, free_reservations> reservations_;
    Owned<slurm_conf_t, free_configuration> settings_;
    QosFlags qos_flags_;
    JobReader job_reader_;
    Watchlist watchlist_;
    // The owners of jobs that are released and have yet to start.
    std::set<Uid> starting_;
    std::vector<int> stray_cpus_;
    std::shared_ptr<const Observation> last_;
    bool saw_part_ = false;
    Clock::time_point stamps_cleared_;
};

} // namespace gpuresv::slurm
