// Feeds whatever a user can submit to the code that runs under slurmctld's locks.
#include "common/gate/submission.h"
#include "common/base/refusal.h"
#include "common/gate/routing.h"
#include "common/model/job_state.h"
#include "tests/unit/clusters.h"

#include <csignal>
#include <cstdio>
#include <fuzzer/FuzzedDataProvider.h>
#include <sys/time.h>

namespace gpuresv::test {
namespace {

constexpr Time now = from_unix(1'800'000'000);
constexpr std::size_t longest_text = 40'000;

void require(bool holds, const char* promise) {
    if (holds)
        return;
    std::fprintf(stderr, "Broken: %s\n", promise);
    std::abort();
}

// A slow input is a fault too. libFuzzer's own -timeout goes by the wall clock, and so fails on a busy machine.
void limit_time(time_t processor_seconds) {
    std::signal(SIGPROF, [](int) { require(false, "an input takes less than a second"); });
    const itimerval limit{.it_value = {.tv_sec = processor_seconds}};
    setitimer(ITIMER_PROF, &limit, nullptr);
}

// Two classes on a node, hyperthreads, uncounted memory, and partitions with every kind of default.
Cluster odd_cluster() {
    auto cluster = cluster_of({node_with("g1", {{"medium", 2}, {"large", 1}}, {"a40"}),
                               node_with("g2", {{"gpu", 3}}, {"ib"}), node_with("h1", {{"1g.5gb", 7}})});
    cluster.nodes[0].cpus_per_core = 2;
    cluster.nodes[0].cores = 128;
    cluster.nodes[1].memory = 0;
    cluster.partitions[0].max_memory_per_cpu = 500;
    cluster.partitions[0].first_node_memory = 16000;
    cluster.partitions[0].one_task_per_core = cluster.partitions[0].widens_tasks_evenly = true;
    cluster.partitions.push_back({.name = "whole", .nodes = {0, 2}, .other_nodes = 1, .exclusive = true});
    cluster.partitions.push_back(
        {.name = "spare", .nodes = {0}, .memory_per_gpu = 900, .cpus_per_gpu = 3, .whole_sockets = true});
    cluster.partitions.push_back({.name = "tight",
                                  .nodes = {0, 1, 2},
                                  .max_time = 5min,
                                  .min_nodes = 2,
                                  .max_nodes = 2,
                                  .max_cpus_per_node = 6,
                                  .max_memory_per_node = 8});
    return cluster;
}

class Input : public FuzzedDataProvider {
public:
    using FuzzedDataProvider::FuzzedDataProvider;

    // A C string. What follows a '~' is repeated, up to a great length, with a new number for each '#'.
    std::string text() {
        auto text = ConsumeRandomLengthString();
        std::erase(text, '\0');
        const std::string part(cut(text, '~').second);
        if (part.empty())
            return text;
        const auto length = 10 * count<std::size_t>(longest_text / 10);
        const auto [head, tail] = cut(part, '#');
        text.resize(text.find('~'));
        for (int number = 0; text.size() < length; ++number)
            text.append(head).append(head.size() < part.size() ? std::to_string(number) : "").append(tail);
        return text;
    }

    // Mostly small, as only those get far.
    template <class Number> Number count(Number most) {
        const int small = ConsumeIntegral<std::uint8_t>();
        return small < 0xf0 ? std::max(0, small % 24 - 12) : ConsumeIntegralInRange<Number>(0, most);
    }

    NodeList nodes(const Cluster& cluster) {
        NodeList list;
        const auto first = count<std::size_t>(cluster.nodes.size());
        const auto last = std::min(first + count<std::size_t>(cluster.nodes.size()), cluster.nodes.size());
        for (auto index = first; index < last; ++index)
            list.names.push_back(cluster.nodes[index].name);
        list.text = join(list.names, ",");
        return list;
    }

    // Within the ranges of Slurm's job description.
    JobRequest request(const Cluster& cluster) {
        JobRequest job;
        for (auto* field :
             {&job.gres.per_node, &job.constraint, &job.gres.per_job, &job.gres.per_task, &job.gres.per_socket,
              &job.partition, &job.cpus_per_gres, &job.memory_per_gres, &job.booking, &job.account})
            *field = text();
        for (auto* field : {&job.min_nodes, &job.max_nodes, &job.tasks, &job.cpus})
            *field = count(largest_count);
        for (auto* field : {&job.tasks_per_node, &job.tasks_per_gpu, &job.sockets_per_node, &job.cpus_per_task,
                            &job.cpus_per_node, &job.cpus_per_core, &job.tasks_per_core, &job.tasks_per_socket,
                            &job.cores_per_socket, &job.threads_per_core})
            *field = count(0xfffd);
        for (auto* field : {&job.overcommit, &job.exclusive, &job.shuts_others_out, &job.best_effort})
            *field = ConsumeBool();
        if (const auto memory = count<Megabytes>(largest_memory); ConsumeBool())
            job.memory_per_node = memory;
        else
            job.memory_per_cpu = memory;
        for (auto* field : {&job.time_limit, &job.time_min})
            if (const auto minutes = count<std::int64_t>(UINT32_MAX); minutes > 0)
                *field = std::min<Duration>(1min * minutes, forever);
        job.temporary_disk = count<Megabytes>(UINT32_MAX);
        job.nodelist = nodes(cluster);
        job.exclude = nodes(cluster);
        return job;
    }
};

void check_option(const JobRequest& request, const Option& option, const Cluster& cluster) {
    const auto slots = option.need.any();
    require(slots && std::ssize(*slots) == option.shape.nodes, "an option has nodes");
    for (const auto& slot : *slots) {
        const auto& node = cluster.nodes[slot.node];
        require(slot.load.gpu_total() > 0 && slot.load.cores > 0 && slot.load.memory >= 0, "a job takes something");
        require(slot.load.fits(node.capacity()) && !request.exclude.has(node.name), "its nodes can hold it");
    }
    const auto pinned = pinned_to(request, option.shape, placement_of(*slots, cluster), cluster);
    require(names_gpus(pinned) == names_gpus(request), "pinning keeps the GPUs");
}

void check_request(const JobRequest& request, const Snapshot& snapshot) {
    if (const auto passed = ungated(request, &snapshot.cluster)) {
        require(!names_gpus(request) || snapshot.cluster.managed_partitions(request.partition).empty(),
                "no job that names managed GPUs gets round the gate");
        require(passed->cpus >= request.cpus && passed->cpus_per_task >= request.cpus_per_task, "no CPUs are lost");
        return;
    }
    const auto bookings = [](Uid user, const std::string& workspace) {
        return std::vector<Reservation>{{.details = Booking{.name = "thesis"},
                                         .payer = {workspace, user},
                                         .gpus = {{"medium", 2}},
                                         .span = {now, now + 2h}}};
    };
    const auto answer = check_submission({.request = request, .at_terminal = true}, &snapshot, bookings, now);
    if (!knows_partitions(snapshot.cluster, request))
        return require(!answer.refusal, "a partition that gpuresv does not know is left to Slurm");
    require(!answer.text.empty() && answer.text == printable(answer.text), "the answer is fit for a terminal");
    const auto resolved = resolve(request, snapshot.cluster, snapshot.config);
    if (const auto* reason = std::get_if<Reason>(&resolved)) {
        require(answer.refusal.has_value(), "what can never start is refused");
        require(reason->column().size() <= 120 && !contains(reason->column(), '|'), "the reason fits its column");
        return;
    }
    for (const auto& option : std::get<Demand>(resolved).options)
        check_option(request, option, snapshot.cluster);
}

void check_comment(const std::string& comment, const JobRequest& request) {
    const auto others = without_state(comment);
    require(!read_state(others), "no state survives its removal");
    const auto written = with_state(comment, {.request = request, .revision = 7});
    const auto state = read_state(written);
    require(state && state->revision == 7 && !state->grant && !state->stale, "the state that was written is read");
    require(without_state(written) == trim(others), "other tools' text is kept");
    require(!contains(written.substr(others.size()), '|'), "the state has no '|'");
    if (const auto found = read_state(comment))
        require(read_state(with_state("", *found)) == found, "a state survives being written again");
    try {
        if (const auto order = read_order(comment))
            require(read_order(order_text(*order)) == order, "an order survives being written again");
    } catch (const Refusal&) {
        // The plugin refuses the update.
    }
}

void check(Input input) {
    static const Config config{.best_effort_partitions = {"spare"}, .zone = {}};
    static const Snapshot small{config, small_cluster()};
    static const Snapshot odd{config, odd_cluster()};
    static const Snapshot large{config, large_cluster()};
    limit_time(1);
    const int choice = input.ConsumeIntegral<std::uint8_t>();
    const auto& snapshot = choice == 0xa5 ? large : choice % 2 == 0 ? small : odd;
    const bool with_comment = input.ConsumeBool();
    const auto comment = with_comment ? input.text() : "";
    const auto request = input.request(snapshot.cluster);
    if (with_comment)
        check_comment(comment, request);
    else
        check_request(request, snapshot);
    limit_time(0);
}

} // namespace
} // namespace gpuresv::test

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer chose the name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    gpuresv::test::check({data, size});
    return 0;
}
