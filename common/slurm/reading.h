// Turns Slurm's nodes, partitions, topology, jobs, reservations and ports into gpuresv's records. Each has a file
// read_*.cpp.
#pragma once

#include "common/config/ports.h"
#include "common/model/world.h"
#include "common/slurm/accounting.h"
#include "common/slurm/library.h"

#include <unordered_map>

namespace gpuresv::slurm {

void read_cluster(Observation& seen, const node_info_msg_t& nodes, const partition_info_msg_t& partitions,
                  const slurm_conf_t& settings, const Config& config);

// `cluster` has the partitions of the message.
void read_preemption(Cluster& cluster, const partition_info_msg_t& partitions, const slurm_conf_t& settings,
                     const QosTable& qos);

// A switch or a block, with all the nodes beneath it.
struct NamedSwitch {
    Switch rule;
    Names nodes;
};
// By level. This asks slurmctld.
std::vector<NamedSwitch> load_switches(const slurm_conf_t& settings);
Topology read_topology(const std::vector<NamedSwitch>& switches, const node_info_msg_t& nodes,
                       const slurm_conf_t& settings, const Cluster& cluster);

// Also those that are set aside for the system.
int all_cores(const node_info_t& info);

// By managed node.
std::vector<int> allocated_cpus(const node_info_msg_t& nodes, const Cluster& cluster);

void sort_by_id(std::vector<Job>& jobs);

class JobReader {
public:
    // Sorted by id.
    std::vector<Job> read(const job_info_msg_t& jobs, const node_info_msg_t& nodes, const Cluster& cluster,
                          const QosTable& qos);
    void forget_unused_states();

private:
    std::shared_ptr<const JobState> state_of(const char* comment);

    // By comment, because few change between two passes, and the jobs of a sweep have the same.
    std::unordered_map<std::string, std::shared_ptr<const JobState>> states_;
    std::string comment_;
};

void read_reservations(Observation& seen, const reserve_info_msg_t& reservations, const node_info_msg_t& nodes,
                       Time now);

// The ports that Slurm may listen on at a controller. They come from slurm.conf, and are the same on every host.
TakenPorts read_ports();

} // namespace gpuresv::slurm
