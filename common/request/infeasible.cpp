#include "common/request/infeasible.h"

#include "common/request/constraint.h"

#include <fmt/core.h>

namespace gpuresv {
namespace {

Reason refusal(Code code, const std::string& summary, const std::string& remedy) {
    return {code, summary, fmt::format("This job can never start: {}. {}", summary, remedy), false};
}

std::string named_class(const std::vector<GpuAsk>& asks) {
    for (const auto& ask : asks)
        if (!ask.gpu_class.empty())
            return ask.gpu_class;
    return "";
}

// The best that the nodes of a job's classes and partitions offer.
struct Offer {
    int nodes = 0;
    int gpus = 0;
    int gpus_per_node = 0;
    int cpus_per_node = 0;
    Megabytes memory_per_node = 0;
    int sockets = 0;
    int cores_per_socket = 0;
    int threads_per_core = 0;
    Megabytes temporary_disk = 0;
    const Partition* partition = nullptr;
    const Node* roomiest = nullptr;
    std::string gpu_class;
};

Offer best_offer(const JobRequest& request, const Cluster& cluster, const Names& classes) {
    Offer best;
    for (const auto* partition : cluster.managed_partitions(request.partition)) {
        for (const auto& gpu_class : classes) {
            Offer offer{.partition = partition, .gpu_class = gpu_class};
            for (const auto index : partition->nodes) {
                const auto& node = cluster.nodes[index];
                const int gpus = count_of(node.gpus, gpu_class);
                if (gpus == 0)
                    continue;
                ++offer.nodes;
                offer.gpus += gpus;
                offer.gpus_per_node = std::max(offer.gpus_per_node, gpus);
                offer.cpus_per_node = std::max(offer.cpus_per_node, node.cores * node.cpus_per_core);
                offer.sockets = std::max(offer.sockets, node.sockets);
                offer.cores_per_socket = std::max(offer.cores_per_socket, node.cores_per_socket);
                offer.threads_per_core = std::max(offer.threads_per_core, node.cpus_per_core);
                offer.temporary_disk = std::max(offer.temporary_disk, node.temporary_disk);
                if (node.memory >= offer.memory_per_node) {
                    offer.memory_per_node = node.memory;
                    offer.roomiest = &node;
                }
            }
            if (std::pair{offer.gpus_per_node, offer.gpus} > std::pair{best.gpus_per_node, best.gpus})
                best = offer;
        }
    }
    return best;
}

// The widest layout asks the least of each node.
std::optional<Shape> widest_shape(const JobRequest& request, const std::vector<GpuAsk>& asks, const Offer& offer) {
    const int most = request.max_nodes > 0 ? std::min(request.max_nodes, offer.nodes) : offer.nodes;
    for (int nodes = most; nodes >= std::max(1, request.min_nodes); --nodes)
        if (auto shape = shape_of(request, asks, *offer.partition, offer.gpu_class, nodes))
            return shape;
    return std::nullopt;
}

Reason too_much(const std::string& asked, const std::string& most, const char* remedy) {
    return refusal(Code::RequestInfeasible, fmt::format("it asks for {}, and the most is {}", asked, most), remedy);
}

// `named` is the class that the job names, or "".
std::optional<Reason> too_much_for_a_node(const Shape& shape, const std::string& named, const Offer& offer,
                                          const Cluster& cluster) {
    if (const int gpus = count_of(shape.least, offer.gpu_class); gpus > offer.gpus_per_node)
        return too_much(gpus_text(gpus, named) + " on a node", std::to_string(offer.gpus_per_node),
                        "Ask for fewer, or spread them with --nodes.");
    using Row = std::tuple<std::int64_t, std::int64_t, const char*, const char*>;
    for (const auto& [asked, most, what, remedy] :
         {Row{shape.sockets, offer.sockets, "sockets on a node",
              "Lower --sockets-per-node, or raise --ntasks-per-socket."},
          Row{shape.cores_per_socket, offer.cores_per_socket, "cores on a socket", "Lower --cores-per-socket."},
          Row{shape.threads_per_core, offer.threads_per_core, "threads on a core", "Lower --threads-per-core."},
          Row{shape.temporary_disk, offer.temporary_disk, "MB of temporary disk", "Lower --tmp."}})
        if (asked > most)
            return too_much(fmt::format("{} {}", asked, what), std::to_string(most), remedy);
    for (const auto& [name, count] : shape.other_gres) {
        std::uint64_t most = 0;
        for (const auto node : offer.partition->nodes)
            if (shape.has_gpus(cluster.nodes[node]))
                most = std::max(most, count_of(cluster.nodes[node].other_gres, name));
        if (count > most)
            return too_much(fmt::format("{} of {} beside its GPUs", gres_count_text(count), quote(name)),
                            gres_count_text(most), "Change --gres.");
    }
    const auto load = shape.load_on(*offer.roomiest);
    if (const auto cpus = std::int64_t{load.cores} * offer.roomiest->cpus_per_core; cpus > offer.cpus_per_node)
        return too_much(counted(cpus, "CPU") + " (cores) on a node", std::to_string(offer.cpus_per_node),
                        "Ask for fewer tasks or CPUs, or for more nodes.");
    if (const auto cpus = shape.cpus_on(*offer.roomiest); !offer.partition->allows_cpus(cpus))
        return too_much(counted(cpus, "CPU") + " on a node",
                        fmt::format("{} in its partition", offer.partition->max_cpus_per_node),
                        "Ask for fewer CPUs and not for whole nodes, or choose another --partition.");
    if (load.memory > offer.memory_per_node)
        return too_much(fmt::format("{} MB of memory on a node", load.memory),
                        fmt::format("{} MB", offer.memory_per_node), "Ask for less memory.");
    return std::nullopt;
}

} // namespace

Names candidate_classes(const std::vector<GpuAsk>& asks, const Cluster& cluster, const Config& config,
                        bool named_booking) {
    if (const auto named = named_class(asks); !named.empty())
        return {named};
    std::vector<std::pair<Milli, std::string>> priced;
    for (const auto& name : cluster.classes())
        if (const auto settings = config.gpu_class(name); named_booking || !settings.explicit_only)
            priced.emplace_back(settings.rate, name);
    // Between equal rates, the more plentiful class first: scarce ones are left for jobs that name them.
    const auto all = cluster.all_gpus();
    std::stable_sort(priced.begin(), priced.end(), [&](const auto& left, const auto& right) {
        return std::pair{left.first, -count_of(all, left.second)} <
               std::pair{right.first, -count_of(all, right.second)};
    });
    Names classes;
    for (auto& entry : priced)
        classes.push_back(std::move(entry.second));
    return classes;
}

Reason unknown_class(const std::string& gpu_class, const Cluster& cluster) {
    const auto known = cluster.classes();
    const auto summary = fmt::format("there is no GPU class {}; the classes are {}", quote(gpu_class), join(known));
    return {Code::UnknownGpuClass, summary, 'T' + summary.substr(1) + '.' + suggestion(gpu_class, known), false};
}

std::optional<Reason> unsupported(const JobRequest& request, const Cluster& cluster) {
    if (const auto sharing = gpu_sharing(request); !sharing.empty())
        return refusal(Code::RequestInfeasible, fmt::format("a part of a GPU ({}) cannot be guaranteed", sharing),
                       "Ask for a whole one with --gres=gpu:1.");
    const auto asks = gpu_asks(request);
    for (const auto& ask : asks) {
        const auto has_it = [&](const Node& node) { return count_of(node.gpus, ask.gpu_class) > 0; };
        if (!ask.gpu_class.empty() && std::none_of(cluster.nodes.begin(), cluster.nodes.end(), has_it))
            return unknown_class(ask.gpu_class, cluster);
        if (ask.gpu_class.empty() && asks.size() > 1)
            return refusal(Code::RequestInfeasible, "it names a class for some of its GPUs and none for others",
                           "Name the class of each, as in --gres=gpu:CLASS:1.");
    }
    return std::nullopt;
}

std::string selection_text(const JobRequest& request) {
    Names parts;
    for (const auto& [option, value] :
         {std::pair{"--nodelist=", &request.nodelist.text}, std::pair{"--exclude=", &request.exclude.text},
          std::pair{"--constraint=", &request.constraint}})
        if (!value->empty())
            parts.push_back(option + quote(*value));
    return join(parts, " ");
}

Reason no_matching_node(const JobRequest& request, const Cluster& cluster) {
    const Constraint constraint(request.constraint);
    GpuCounts selected;
    for (const auto& node : cluster.nodes)
        if ((request.nodelist.names.empty() || request.nodelist.has(node.name)) && !request.exclude.has(node.name) &&
            constraint.allows(node.features))
            for (const auto& entry : node.gpus)
                add_to(selected, entry.gpu_class, entry.count);
    const auto gpu_class = named_class(gpu_asks(request));
    return refusal(Code::NoMatchingNode,
                   fmt::format("{} leaves no usable node with {}GPUs", selection_text(request),
                               gpu_class.empty() ? "" : gpu_class + ' '),
                   selected.empty()
                       ? "Change or drop that selection."
                       : fmt::format("Those nodes have {}. Change the selection or the request.", gpus_text(selected)));
}

Reason infeasible(const JobRequest& request, const Cluster& cluster, const Config& config) {
    const auto asks = gpu_asks(request);
    const auto offer = best_offer(request, cluster, candidate_classes(asks, cluster, config, !request.booking.empty()));
    if (!offer.roomiest) {
        const auto gpu_class = named_class(asks);
        return refusal(Code::RequestInfeasible,
                       gpu_class.empty() ? "its partition has only GPUs that must be named"
                                         : "its partition has no " + gpu_class + " GPUs",
                       fmt::format("Choose another --partition, or name a class ({}) as in --gres=gpu:CLASS:1.",
                                   join(cluster.classes())));
    }
    if (request.min_nodes > offer.nodes)
        return too_much(counted(request.min_nodes, "node"), std::to_string(offer.nodes), "Ask for fewer nodes.");
    for (const auto& ask : asks)
        if (ask.per_job > offer.gpus)
            return too_much(gpus_text(ask.per_job, ask.gpu_class), std::to_string(offer.gpus), "Ask for fewer GPUs.");

    if (const auto shape = widest_shape(request, asks, offer))
        if (auto reason = too_much_for_a_node(*shape, named_class(asks), offer, cluster))
            return *reason;
    return refusal(Code::RequestInfeasible, "no set of nodes has its shape of GPUs, tasks, cores and memory",
                   fmt::format("The most is {} of {}, {} and {} MB each.", counted(offer.nodes, "node"),
                               gpus_text(offer.gpus_per_node, offer.gpu_class), counted(offer.cpus_per_node, "CPU"),
                               offer.memory_per_node));
}

Reason too_far_apart(const JobRequest& request) {
    const std::string problem = request.contiguous ? "too few of the nodes that suit it are contiguous"
                                                   : "too few of the nodes that suit it share a switch";
    return {Code::NoMatchingNode, problem + "; waiting will not help",
            "Slurm cannot start this job, because " + problem + ". Ask for fewer nodes" +
                (request.contiguous ? ", or drop --contiguous." : ". 'scontrol show topology' lists the switches."),
            false};
}

} // namespace gpuresv
