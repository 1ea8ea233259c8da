// The nodes and partitions that gpuresv manages.
#pragma once

#include "common/base/text.h"
#include "common/base/time.h"
#include "common/model/resources.h"
#include "common/model/tenant.h"
#include "common/model/topology.h"

#include <map>
#include <optional>
#include <span>

namespace gpuresv {

using NodeIndex = std::size_t;

struct Node {
    std::string name;
    GpuCounts gpus;
    // What Slurm can allocate. Memory is 0 where Slurm does not count it.
    int cores = 0;
    Megabytes memory = 0;
    int cpus_per_core = 1;
    Names features;
    bool up = true;
    // Since when it has been drained or down, if Slurm says.
    std::optional<Time> out_since;
    int sockets = 1;
    // With those that are kept for the system.
    int cores_per_socket = 0;
    Megabytes temporary_disk = 0;
    // Its other generic resources, both as "nic" and as "nic:fast". Slurm counts their use.
    GresCounts other_gres;
    // Slurm prefers the nodes of the lowest Weight.
    std::uint32_t weight = 0;
    // One of its partitions has ExclusiveUser.
    bool exclusive_user = false;
    // The sockets to which gres.conf ties its GPUs. Empty if it ties them to none, or there is only one.
    std::vector<int> gpu_sockets;

    Load capacity() const;
    // Leaves out classes that the node does not have.
    Load load_of(std::span<const GpuCount> counts, int held_cores, Megabytes held_memory) const;
    Load load_of(const Share& share) const { return load_of(share.gpus, share.cores, share.memory); }
    Share share_of(const Load& load) const;
    // `count` GPUs with their part of the cores and memory.
    Load fair_load(const std::string& gpu_class, int count) const;
    // The cores that keep a load's cores and memory from other jobs, which get memory only with cores.
    int cores_covering(const Load& load) const;
    int cores_near_gpus() const { return std::min(cores, static_cast<int>(gpu_sockets.size()) * cores_per_socket); }
    bool is_near_gpus(int core) const { return !gpu_sockets.empty() && contains(gpu_sockets, core / cores_per_socket); }

    bool operator==(const Node&) const = default;
    static void fields(auto& self, auto&& field) {
        field("name", self.name);
        field("gpus", self.gpus);
        field("cores", self.cores);
        field("memory", self.memory);
        field("cpus_per_core", self.cpus_per_core);
        field("features", self.features);
        field("up", self.up);
        field("sockets", self.sockets);
        field("cores_per_socket", self.cores_per_socket);
        field("temporary_disk", self.temporary_disk);
        field("other_gres", self.other_gres);
        field("weight", self.weight);
    }
};

// A pair of a partition's settings, such as AllowAccounts and DenyAccounts. The second counts only without the first.
struct AccessList {
    Names allowed;
    Names denied;

    // Whether it admits something that goes by all of these names.
    bool admits(const Names& names) const {
        const auto has_one = [&](const Names& list) {
            return std::find_first_of(list.begin(), list.end(), names.begin(), names.end()) != list.end();
        };
        return allowed.empty() ? !has_one(denied) : has_one(allowed);
    }

    bool operator==(const AccessList&) const = default;
    static void fields(auto& self, auto&& field) {
        field("allowed", self.allowed);
        field("denied", self.denied);
    }
};

// Whose a job is, as far as its partitions care.
struct Submitter {
    // Both are empty where Slurm has no accounting.
    std::string account;
    std::string qos;
    // The limits of a partition that the QOS lifts.
    bool any_time = false;
    bool fewer_nodes = false;
    bool more_nodes = false;
    // root or SlurmUser.
    bool super_user = false;
    Names groups;
    // The time limit that Slurm shows for a job that named none. It can come from the QOS or the association.
    std::optional<Duration> filled_limit;
    // Known only where it may matter who shares a node.
    Uid user = nobody;

    bool operator==(const Submitter&) const = default;
};

struct Partition {
    std::string name;
    // Its managed nodes, in ascending order. Empty if gpuresv leaves the partition alone.
    std::vector<NodeIndex> nodes;
    // Its nodes without managed GPUs, and the most memory that one of them has.
    int other_nodes = 0;
    Megabytes other_memory = 0;
    bool is_default = false;
    bool exclusive = false;
    std::optional<Duration> default_time;
    Duration max_time = forever;
    // 0 where not set.
    Megabytes memory_per_cpu = 0;
    Megabytes memory_per_node = 0;
    Megabytes memory_per_gpu = 0;
    Megabytes max_memory_per_cpu = 0;
    int cpus_per_gpu = 0;
    int min_nodes = 0;
    int max_nodes = 0;
    int max_cpus_per_node = 0;
    Megabytes max_memory_per_node = 0;
    bool starts_jobs = true;
    bool root_only = false;
    bool needs_reservation = false;
    AccessList accounts;
    AccessList qos;
    Names groups;
    // CR_ONE_TASK_PER_CORE and CR_Socket.
    bool one_task_per_core = false;
    bool whole_sockets = false;
    // DefMemPerCPU=0, which Slurm does not take for a request for all of a node's memory.
    bool no_memory_per_cpu = false;
    // Slurm compares a request for all of a node's memory with its limits as if it were for this much.
    Megabytes first_node_memory = 0;
    // Whether the CPUs that MaxMemPerCPU adds to a node are rounded up to the same number for each task.
    bool widens_tasks_evenly = false;
    // Whether naming an account in `accounts` also names those beneath it.
    bool accounts_include_children = false;
    // The QOS whose limits the partition adds to a job's, or "".
    std::string own_qos;
    int priority_tier = 1;
    bool exclusive_user = false;
    // LLN, or the cluster's CR_LLN.
    bool prefers_least_loaded = false;
    // gpuresv is to manage it, but Slurm 22.05 does not show some of its nodes: cloud nodes that are powered down.
    bool hides_nodes = false;
    // Under preempt/partition_prio.
    PreemptionBits preemption;

    bool is_open_to(const Names& users_groups, bool super_user) const {
        return super_user || (!root_only && AccessList{groups}.admits(users_groups));
    }
    // `path` is a job's account and then those above it, as "child,parent".
    bool admits_account(std::string_view path) const {
        return accounts.admits(split(accounts_include_children ? path : cut(path, ',').first, ','));
    }
    bool managed() const { return !nodes.empty(); }
    bool may_have_unseen_gpus() const { return hides_nodes && !managed(); }
    bool allows_cpus(std::int64_t on_a_node) const { return max_cpus_per_node == 0 || on_a_node <= max_cpus_per_node; }

    bool operator==(const Partition&) const = default;
    static void fields(auto& self, auto&& field) {
        field("name", self.name);
        field("nodes", self.nodes);
        field("other_nodes", self.other_nodes);
        field("other_memory", self.other_memory);
        field("is_default", self.is_default);
        field("exclusive", self.exclusive);
        field("default_time", self.default_time);
        field("max_time", self.max_time);
        field("memory_per_cpu", self.memory_per_cpu);
        field("memory_per_node", self.memory_per_node);
        field("memory_per_gpu", self.memory_per_gpu);
        field("max_memory_per_cpu", self.max_memory_per_cpu);
        field("cpus_per_gpu", self.cpus_per_gpu);
        field("min_nodes", self.min_nodes);
        field("max_nodes", self.max_nodes);
        field("max_cpus_per_node", self.max_cpus_per_node);
        field("max_memory_per_node", self.max_memory_per_node);
        field("starts_jobs", self.starts_jobs);
        field("root_only", self.root_only);
        field("needs_reservation", self.needs_reservation);
        field("accounts", self.accounts);
        field("qos", self.qos);
        field("groups", self.groups);
        field("one_task_per_core", self.one_task_per_core);
        field("whole_sockets", self.whole_sockets);
        field("no_memory_per_cpu", self.no_memory_per_cpu);
        field("first_node_memory", self.first_node_memory);
        field("widens_tasks_evenly", self.widens_tasks_evenly);
        field("accounts_include_children", self.accounts_include_children);
        field("hides_nodes", self.hides_nodes);
    }
};

// What one of Slurm's QOS adds to the site's preemption.
struct QosPreemption {
    // Under preempt/qos.
    PreemptionBits bits;
    std::optional<Duration> exempt_time;
    bool overrides_partition = false;

    bool operator==(const QosPreemption&) const = default;
};

struct Cluster {
    // The GPU nodes of the managed partitions, sorted by name.
    std::vector<Node> nodes;
    std::vector<Partition> partitions;
    // The plugin needs none of the rest.
    Topology topology;
    // PriorityType is priority/multifactor.
    bool has_priorities = false;
    // From AccountingStorageEnforce.
    bool needs_association = false;
    bool enforces_limits = false;
    // The longest ResumeTimeout.
    Duration boot_time{};
    // PreemptExemptTime, and by name the QOS. Empty where Slurm does not preempt.
    Duration exempt_time{};
    std::map<std::string, QosPreemption> qos_preemption;

    std::optional<NodeIndex> find(std::string_view node) const;
    // The managed ones among a job's comma-separated partitions; "" is the default partition.
    std::vector<const Partition*> managed_partitions(std::string_view names) const;
    // A job of that partition and QOS, and how long Slurm lets it run before it may be preempted.
    Tenant tenant_in(const Partition& partition, const std::string& qos, Uid user, bool shuts_others_out) const;
    Duration exempt_time_in(const Partition& partition, const std::string& qos) const;
    GpuCounts all_gpus() const;
    GpuCounts gpus_in_service() const;
    // Whether one of the partitions in this list may have GPUs, though Slurm shows none.
    bool may_have_unseen_gpus(const std::string& names) const;
    Names classes() const;
    // `configured` is a workspace's max_lease. Without one it is a week, or a partition's MaxTime if that is longer.
    Duration longest_lease(std::optional<Duration> configured) const;

    bool operator==(const Cluster&) const = default;
    static void fields(auto& self, auto&& field) {
        field("nodes", self.nodes);
        field("partitions", self.partitions);
    }
};

} // namespace gpuresv
