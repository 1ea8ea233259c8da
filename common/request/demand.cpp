#include "common/request/demand.h"
#include "common/base/refusal.h"
#include "common/request/infeasible.h"

namespace gpuresv {
namespace {

std::string_view bar_of(const Partition& partition, const JobRequest& request, const Submitter& submitter,
                        Duration longest) {
    if (partition.needs_reservation || !partition.is_open_to(submitter.groups, submitter.super_user))
        return "PartitionConfig";
    if (!partition.admits_account(request.account_path.empty() ? submitter.account : request.account_path))
        return "AccountNotAllowed";
    // Without accounting, Slurm ignores these two lists.
    if (!submitter.qos.empty() && !partition.qos.admits({submitter.qos}))
        return "QOSNotAllowed";
    if (request.time_min.value_or(request.time_limit.value_or(0s)) > longest)
        return "PartitionTimeLimit";
    if (partition.max_memory_per_node > 0 && request.memory_per_node > partition.max_memory_per_node)
        return "MaxMemPerLimit";
    return "";
}

// What a partition allows a job, by the rules that Slurm applies when it starts one.
struct Allowance {
    // Slurm's word for why the partition never starts the job as things are set, or "". Being down is not among them.
    std::string_view bar;
    int fewest_nodes = 1;
    int most_nodes = largest_count;
    Duration longest = forever;
};

Allowance allowance_of(const Partition& partition, const JobRequest& request, const Submitter& submitter) {
    const auto longest = submitter.any_time || request.time_by_operator ? forever : partition.max_time;
    return {.bar = bar_of(partition, request, submitter, longest),
            .fewest_nodes = submitter.fewer_nodes ? 1 : std::max(1, partition.min_nodes),
            .most_nodes = submitter.more_nodes || partition.max_nodes == 0 ? largest_count : partition.max_nodes,
            .longest = longest};
}

// Bounds the work for a range such as -N1-1000, or --gpus=1000.
constexpr std::size_t most_node_counts = 6;

// Slurm gives a job without --time the DefaultTime of the first of its partitions, whichever it then runs in, or else
// the MaxWall of its QOS or association. If it has none of these, it shows a partition's MaxTime, which is not yet
// binding.
std::optional<Duration> filled_limit(const JobRequest& request, const Cluster& cluster, const Submitter& submitter) {
    const auto names = split(request.partition, ',');
    const bool is_only_shown = std::ranges::any_of(cluster.partitions, [&](const Partition& partition) {
        return (names.empty() ? partition.is_default : contains(names, partition.name)) && !partition.default_time &&
               submitter.filled_limit == partition.max_time;
    });
    return request.time_limit || is_only_shown ? std::nullopt : submitter.filled_limit;
}

class Resolver {
public:
    Resolver(const JobRequest& request, const Cluster& cluster, const Config& config, Search search,
             const Submitter& submitter)
        : request_(request), cluster_(cluster), config_(config), search_(search), submitter_(submitter),
          asks_(gpu_asks(request)), constraint_(request.constraint),
          partitions_(cluster.managed_partitions(request.partition)),
          filled_limit_(filled_limit(request, cluster, submitter)) {
        // Slurm tries a job's partitions from the highest tier down.
        std::ranges::stable_sort(partitions_, std::greater{}, &Partition::priority_tier);
        if (filled_limit_)
            request_.time_limit = filled_limit_;
        // They are read for every node count, and may be of any length.
        for (auto* list : {&request_.cpus_per_gres, &request_.memory_per_gres})
            if (!list->empty())
                *list = "gpu:" + std::to_string(per_gpu(*list));
    }

    Demand resolve() {
        const bool forced =
            !partitions_.empty() && std::all_of(partitions_.begin(), partitions_.end(), [&](auto* partition) {
                return contains(config_.best_effort_partitions, partition->name);
            });
        demand_.best_effort = forced || (request_.best_effort && config_.best_effort);
        demand_.best_effort_ignored = request_.best_effort && !demand_.best_effort;
        for (const auto round : {Round::usable, Round::down, Round::barred}) {
            for (const auto& gpu_class : candidate_classes(asks_, cluster_, config_, !request_.booking.empty()))
                for (const auto* partition : partitions_)
                    if (demand_.best_effort || !contains(config_.best_effort_partitions, partition->name))
                        search(round, *partition, gpu_class);
            if (!demand_.options.empty())
                break;
        }
        return std::move(demand_);
    }

private:
    // The later two only find out why a job that some nodes could hold must wait.
    enum class Round { usable, down, barred };

    void search(Round round, const Partition& partition, const std::string& gpu_class) {
        const auto allowance = allowance_of(partition, request_, submitter_);
        const bool limits_nodes = allowance.fewest_nodes > 1 || allowance.most_nodes < largest_count;
        const bool takes_part = round == Round::barred
                                    ? !allowance.bar.empty() || limits_nodes
                                    : allowance.bar.empty() && partition.starts_jobs == (round == Round::usable);
        if (!takes_part || (round != Round::usable && !demand_.options.empty()))
            return;
        allowance_ = round == Round::barred ? Allowance{} : allowance;
        add_options(partition, gpu_class);
        if (round != Round::usable && !demand_.options.empty())
            demand_.blocked = round == Round::down    ? "PartitionDown"
                              : allowance.bar.empty() ? "PartitionNodeLimit"
                                                      : allowance.bar;
    }

    bool satisfied() const { return search_ == Search::first_option && !demand_.options.empty(); }

    // Begins a search: counts the nodes that the job may have, and finds the most that any of them offers.
    int survey(const Partition& partition, const std::string& gpu_class) {
        int allowed = 0;
        int missing = required_nodes(request_);
        largest_ = {};
        visits_ = 0;
        for (const auto index : partition.nodes) {
            const auto& node = cluster_.nodes[index];
            const int gpus = count_of(node.gpus, gpu_class);
            if (gpus == 0)
                continue;
            if (request_.exclude.has(node.name) || !constraint_.allows(node.features)) {
                demand_.selective = true;
                continue;
            }
            ++allowed;
            missing -= request_.nodelist.has(node.name) ? 1 : 0;
            largest_ =
                largest_.at_least({{gpus}, node.cores * node.cpus_per_core, node.memory > 0 ? node.memory : INT64_MAX});
        }
        demand_.selective = demand_.selective || (missing > 0 && allowed > 0);
        return missing > 0 ? 0 : allowed;
    }

    void add_options(const Partition& partition, const std::string& gpu_class) {
        const int available = std::min(survey(partition, gpu_class), allowance_.most_nodes);
        const int fewest = std::max({allowance_.fewest_nodes, request_.min_nodes, required_nodes(request_)});
        const int most = request_.max_nodes > 0 ? std::min(request_.max_nodes, available) : available;
        int found = fewest;
        std::vector<Option> options;
        for (; found <= most && options.empty() && !satisfied(); ++found)
            options = options_for(partition, gpu_class, found);
        if (options.empty())
            return;

        if (search_ == Search::all_options && request_.max_nodes > 0) {
            // Like Slurm, take as much of a range as can be had.
            const int step = divide_up(std::max(1, most - found + 1), static_cast<int>(most_node_counts));
            for (int nodes = most; nodes >= found; nodes -= step)
                append(options_for(partition, gpu_class, nodes));
        }
        append(std::move(options));
        if (search_ == Search::all_options && request_.max_nodes == 0)
            add_spread_options(partition, gpu_class, found, most);
    }

    void add_spread_options(const Partition& partition, const std::string& gpu_class, int fewest, int most) {
        const int total = total_of(demand_.options.back().shape.total);
        for (int nodes = fewest; nodes <= std::min({most, total, fewest + static_cast<int>(most_node_counts)});
             ++nodes) {
            if (total % nodes != 0)
                continue;
            for (auto& option : options_for(partition, gpu_class, nodes)) {
                option.only_in_booking = true;
                if (total_of(option.shape.total) == total)
                    demand_.options.push_back(std::move(option));
            }
        }
    }

    void append(std::vector<Option> options) {
        std::move(options.begin(), options.end(), std::back_inserter(demand_.options));
    }

    std::vector<Option> options_for(const Partition& partition, const std::string& gpu_class, int nodes) {
        std::vector<Option> options;
        const auto shape = shape_of(request_, asks_, partition, gpu_class, nodes);
        if (!shape || !within_largest_node(*shape))
            return options;
        const auto tenant = cluster_.tenant_in(partition, submitter_.qos, submitter_.user, request_.shuts_others_out);
        for (const auto& alternative : constraint_.alternatives())
            if (auto need = need_of(*shape, alternative, tenant); need.any())
                options.push_back(timed({.shape = *shape,
                                         .need = std::move(need),
                                         .tenant = tenant,
                                         .exempt_time = cluster_.exempt_time_in(partition, submitter_.qos)}));
        return options;
    }

    // Keeps the search over node counts from visiting every node for each of them.
    bool within_largest_node(const Shape& shape) {
        return count_of(shape.least, shape.gpu_class) <= largest_.gpus[0] && shape.cpus_per_node <= largest_.cores &&
               shape.least_memory() <= largest_.memory &&
               visits_++ * shape.partition->nodes.size() * (1 + constraint_.size() / 8) < most_visits;
    }

    Need need_of(const Shape& shape, const Constraint::Alternative& alternative, const Tenant& tenant) {
        Need need{.nodes = shape.nodes, .locality = {&cluster_.topology, request_.switches, request_.contiguous}};
        need.quotas.push_back({.count = required_nodes(request_)});
        const bool any_will_do = search_ == Search::first_option && request_.nodelist.names.empty() &&
                                 alternative.quotas.empty() && cluster_.topology.nodes.empty();
        for (const auto index : shape.partition->nodes) {
            const auto& node = cluster_.nodes[index];
            if (!shape.fits(node))
                continue;
            const bool listed = request_.nodelist.has(node.name);
            if (request_.exclude.has(node.name) || !Constraint::passes(alternative.each, node.features) ||
                (!listed && std::ssize(request_.nodelist.names) >= shape.nodes)) {
                demand_.selective = true;
                continue;
            }
            need.candidates.add({index, shape.load_on(node), tenant});
            if (listed)
                need.quotas[0].nodes.push_back(index);
            if (any_will_do && need.candidates.size() == shape.nodes)
                break;
        }
        need.add_quotas(alternative, cluster_);
        return need;
    }

    Option timed(Option option) const {
        const auto& partition = *option.shape.partition;
        option.limit = request_.time_limit.value_or(partition.default_time.value_or(partition.max_time));
        // With --time-min, Slurm lowers a limit that is above the partition's.
        if (option.limit > allowance_.longest)
            option.shape.lowered_limit = option.limit = allowance_.longest;
        // Slurm writes DefaultTime into a job's record, from which its request is read after an update or a requeue.
        const bool is_default_time = std::ranges::any_of(
            partitions_, [&](const Partition* one) { return one->default_time == request_.time_limit; });
        const bool unnamed = request_.time_limit.value_or(forever) == forever || filled_limit_ || is_default_time;
        option.runtime_from_partition = !request_.time_min && unnamed;
        // A QOS or an association bounds the runtime, but only the job or a partition sets one.
        const bool is_set = filled_limit_ && !is_default_time
                                ? partition.default_time.value_or(partition.max_time) < forever
                                : option.limit < forever;
        option.runtime =
            request_.time_min.value_or(is_set ? option.limit : std::min(option.limit, config_.default_runtime));
        return option;
    }

    // The search runs under slurmctld's locks, so it looks at no more nodes than this for a class in a partition.
    static constexpr std::size_t most_visits = 100'000;

    JobRequest request_;
    const Cluster& cluster_;
    const Config& config_;
    Search search_;
    const Submitter& submitter_;
    // Of the partition that is being searched.
    Allowance allowance_;
    std::vector<GpuAsk> asks_;
    Constraint constraint_;
    std::vector<const Partition*> partitions_;
    std::optional<Duration> filled_limit_;
    Load largest_;
    std::size_t visits_ = 0;
    Demand demand_;
};

} // namespace

Duration Option::lease_length(const Config& config, Duration longest_lease) const {
    const auto allowed = runtime_from_partition ? longest_lease : std::max(longest_lease, runtime);
    return std::min({runtime + config.lease_buffer, limit, allowed});
}

std::variant<Demand, Reason> resolve(const JobRequest& request, const Cluster& cluster, const Config& config,
                                     Search search, const Submitter& submitter) {
    if (cluster.may_have_unseen_gpus(request.partition) && cluster.managed_partitions(request.partition).empty())
        return Reason{Code::OnDemandAdmissionPaused, "Slurm hides its partition's cloud nodes",
                      "Slurm hides the cloud nodes of this job's partition while they are powered down, so gpuresv "
                      "cannot lease their GPUs. It starts by itself once an administrator sets PrivateData=cloud.",
                      true};
    if (auto reason = unsupported(request, cluster))
        return *reason;
    try {
        if (auto demand = Resolver(request, cluster, config, search, submitter).resolve(); !demand.options.empty())
            return demand;
    } catch (const Refusal& bad_constraint) {
        return Reason{Code::NoMatchingNode, "its --constraint cannot be read", bad_constraint.what(), false};
    }
    if (!cluster.topology.nodes.empty()) {
        auto flat = cluster;
        flat.topology = {};
        if (!Resolver(request, flat, config, Search::first_option, submitter).resolve().options.empty())
            return too_far_apart(request);
    }
    auto unselective = request;
    unselective.nodelist = unselective.exclude = {};
    unselective.constraint.clear();
    if (unselective != request &&
        !Resolver(unselective, cluster, config, Search::first_option, submitter).resolve().options.empty())
        return no_matching_node(request, cluster);
    return infeasible(request, cluster, config);
}

} // namespace gpuresv
