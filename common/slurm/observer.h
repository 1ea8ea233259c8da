// Reads from slurmctld as much as the PollingPolicy says, and makes an observation of the whole cluster from it.
#pragma once

#include "common/slurm/polling_policy.h"
#include "common/slurm/reading.h"

namespace gpuresv::slurm {

class Observer {
public:
    // Returns the last one again if nothing in it has changed. Throws slurm::Error unless every part could be read.
    std::shared_ptr<const Observation> observe(const Config& config, PollingPolicy& polling);
    // Whether the last observation read only some users' jobs.
    bool saw_part() const { return saw_part_; }
    // Makes the next observation start from nothing.
    void forget() { last_.reset(); }

    // Slurm's own messages behind the last observation. The jobs are kept only in observe mode.
    const job_info_msg_t& jobs() const { return *jobs_; }
    const node_info_msg_t& nodes() const { return *nodes_; }
    const partition_info_msg_t& partitions() const { return *partitions_; }
    const slurm_conf_t& settings() const { return *settings_; }

private:
    using Clock = PollingPolicy::Clock;

    // When Slurm last sent each table. With 0, it sends the table even if that has not changed.
    struct Stamps {
        time_t jobs = 0;
        time_t nodes = 0;
        time_t partitions = 0;
        time_t reservations = 0;
    };

    enum class Change { none, nodes_or_reservations, settings };
    // It holds nothing if the jobs are as they were.
    using FreshJobs = std::optional<std::vector<Job>>;
    using Messages = std::vector<Owned<job_info_msg_t, free_jobs>>;

    bool refresh_jobs(PollingPolicy& polling);
    Change refresh_the_rest();
    FreshJobs merge(const std::set<Uid>& users, const Messages& messages, const Observation& earlier);

    Stamps stamps_;
    Owned<job_info_msg_t, free_jobs> jobs_;
    Owned<node_info_msg_t, free_nodes> nodes_;
    Owned<partition_info_msg_t, slurm_free_partition_info_msg> partitions_;
    Owned<reserve_info_msg_t, free_reservations> reservations_;
    Owned<slurm_conf_t, free_configuration> settings_;
    QosTable qos_;
    std::vector<NamedSwitch> switches_;
    JobReader job_reader_;
    std::shared_ptr<const Observation> last_;
    bool saw_part_ = false;
};

} // namespace gpuresv::slurm
