// From a job's options to the GPUs, cores and memory that it takes.
#include "common/gate/snapshot.h"
#include "common/request/demand.h"
#include "tests/unit/clusters.h"
#include "tests/unit/harness.h"

namespace gpuresv::test {
namespace {

Demand demand_of(const JobRequest& request, const Cluster& cluster, const Config& config = {}) {
    auto resolved = resolve(request, cluster, config);
    if (const auto* reason = std::get_if<Reason>(&resolved))
        throw denied(std::string(name_of(reason->code)), reason->detail);
    return std::get<Demand>(std::move(resolved));
}

Placement first_placement(const Option& option, const Cluster& cluster) {
    return placement_of(option.need.any().value(), cluster);
}

// The preferred option, as "g1:2 g2:2": GPUs, or with `member` something else, by node.
template <class Member = std::nullptr_t>
std::string layout(const JobRequest& request, const Cluster& cluster = small_cluster(), Member member = nullptr) {
    Names parts;
    for (const auto& share : first_placement(demand_of(request, cluster).options.front(), cluster)) {
        if constexpr (std::is_null_pointer_v<Member>)
            parts.push_back(share.node + ':' + std::to_string(total_of(share.gpus)));
        else
            parts.push_back(share.node + ':' + std::to_string(share.*member));
    }
    return join(parts, " ");
}

// Slurm 22.05 writes "gres:" where later releases write "gres/".
JobRequest respelled(JobRequest request) {
    auto& gres = request.gres;
    for (auto* list : {&gres.per_job, &gres.per_node, &gres.per_socket, &gres.per_task, &request.cpus_per_gres,
                       &request.memory_per_gres})
        std::replace(list->begin(), list->end(), '/', ':');
    return request;
}

TEST(reads_gres_entries) {
    const std::vector<std::pair<std::string, std::vector<GresItem>>> rows{
        {"gres:gpu:medium:2", {{"gpu", "medium", 2}}},
        {"gres/gpu:medium:2", {{"gpu", "medium", 2}}},
        {"gres/gpu=2", {{"gpu", "", 2}}},
        {"cpu=2,gres/gpu:medium=2", {{"gpu", "medium", 2}}},
        {"gres/gpu", {{"gpu", "", 1}}},
        {"gres:gpu:1080ti", {{"gpu", "1080ti", 1}}},
        {"gres:gpu:1g.5gb:3", {{"gpu", "1g.5gb", 3}}},
        {"gres:gpu:MEDIUM:1", {{"gpu", "MEDIUM", 1}}},
        {"gres:gpu:0", {{"gpu", "", 0}}},
        {"gres:gpu:1k", {{"gpu", "", 1024}}},
        {"gres:gpu: +2", {{"gpu", "", 2}}},
        {"gres:gpu:-1", {{"gpu", "", UINT64_MAX}}},
        {"gres:gpu:4294967296", {{"gpu", "", 1ULL << 32}}},
        {"gres:gpu:99999999999999999999p", {{"gpu", "", UINT64_MAX}}},
        {"gres:a:3m,gres:b:3MiB,gres:c:3MB", {{"a", "", 3 << 20}, {"b", "", 3 << 20}, {"c", "", 3'000'000}}},
        {"gpumem:no_consume:80G,disk:ssd:2T", {{"gpumem", "", 80ULL << 30}, {"disk", "ssd", 2ULL << 40}}},
        {"gres/a=16383P,gres/b=16384P", {{"a", "", 16383ULL << 50}, {"b", "", UINT64_MAX}}},
        {"gres:a:18446744073709551614", {{"a", "", UINT64_MAX - 1}}},
        {"gpu:medium:2(IDX:0,3),nic:1", {{"gpu", "medium", 2}, {"nic", "", 1}}},
        {"gpu:(null):4(S:0-1)", {{"gpu", "", 4}}},
        {"gres:nic(,gres:gpu:2", {{"nic", "", 1}, {"gpu", "", 2}}},
        {",,", {}},
    };
    for (const auto& [list, items] : rows) {
        trying(list);
        EXPECT_EQ(parse_gres(list), items);
    }
}

PROPERTY(the_last_of_duplicate_entries_wins_in_any_spelling, 200) {
    std::string list;
    int medium = 0;
    for (int left = pick(1, 6); left > 0; --left) {
        const auto what = one_of<std::string>({"gpu:medium", "gpu:large", "nic", "gpux:medium"});
        const int count = pick(0, 9);
        list += one_of<std::string>({"gres:", "gres/"}) + what + (toss() ? ':' : '=') + std::to_string(count) + ',';
        medium = what == "gpu:medium" ? count : medium;
    }
    trying(list);
    int read = 0;
    for (const auto& ask : gpu_asks({.gres = {.per_node = list}})) {
        EXPECT(ask.per_node > 0);
        read += ask.gpu_class == "medium" ? ask.per_node : 0;
    }
    EXPECT_EQ(read, medium);
}

TEST(counts_every_form_of_gpu_request) {
    const std::vector<std::pair<JobRequest, std::string>> rows{
        {{.gres = {.per_node = "gres/gpu"}}, "g1:1"},
        {{.gres = {.per_node = "gres/gpu=2"}}, "g1:2"},
        {{.gres = {.per_node = "gres/gpu:large:2"}}, "h1:2"},
        {{.gres = {.per_node = "gres/nic:1,gres/gpu:4,gres/gpu:3"}}, "g1:3"},
        {{.gres = {.per_node = "gres/gpu:2"}, .min_nodes = 2, .max_nodes = 2}, "g1:2 g2:2"},
        {{.gres = {.per_node = "gres/gpu:2"}, .min_nodes = 1, .max_nodes = 3}, "g1:2 g2:2"},
        {{.gres = {.per_node = "gres/gpu:1"}, .tasks = 20}, "g1:1 g2:1"},
        {{.gres = {.per_job = "gres/gpu:3"}}, "g1:3"},
        {{.gres = {.per_job = "gres/gpu:6"}}, "g1:3 g2:3"},
        {{.gres = {.per_job = "gres/gpu:medium:4", .per_node = "gres/gpu:medium:2"}}, "g1:2 g2:2"},
        {{.gres = {.per_task = "gres/gpu:medium:2"}, .tasks = 2}, "g1:4"},
        {{.gres = {.per_task = "cpu=2,gres/gpu:medium=2"}, .tasks = 4}, "g1:4 g2:4"},
        {{.gres = {.per_socket = "gres/gpu:1"}, .sockets_per_node = 2}, "g1:2"},
        {{.tasks = 6, .tasks_per_gpu = 2}, "g1:3"},
        {{.gres = {.per_node = "gres/gpu:1"}, .exclusive = true}, "g1:4"},
        {{.gres = {.per_node = "none"}, .exclusive = true}, "g1:4"},
        {{.gres = {.per_node = "gres/gpu:1"}, .shuts_others_out = true}, "g1:1"},
        {{.gres = {.per_node = "gres/gpu:1"}, .nodelist = {"g2", {"g2"}}}, "g2:1"},
        {{.gres = {.per_node = "gres/gpu:1"}, .exclude = {"g[1-2]", {"g1", "g2"}}}, "h1:1"},
        {{.gres = {.per_node = "gres/gpu:1"}, .constraint = "ib&l40"}, "g2:1"},
        {{.gres = {.per_node = "gres/gpu:1"}, .min_nodes = 2, .constraint = "[a40*1&l40*1]"}, "g1:1 g2:1"},
    };
    for (const auto& [request, expected] : rows) {
        trying(request.gres.per_job + request.gres.per_node + request.gres.per_task + " as " + expected);
        EXPECT_EQ(layout(request), expected);
        EXPECT_EQ(layout(respelled(request)), expected);
    }
}

TEST(other_generic_resources_are_counted_in_64_bits) {
    auto cluster = small_cluster();
    cluster.nodes[0].other_gres = other_gres("gpu:4,bytes:no_consume:11G,vast:8192P");
    cluster.nodes[1].other_gres = other_gres("gpu:4,bytes:fast:30G(S:0),bytes:fast:30G(S:1),bytes:slow:20G,vast:9000P");
    // The plugin knows the nodes only from the snapshot.
    cluster = parse_snapshot(snapshot_text({.cluster = cluster})).cluster;
    const std::string gpu = "gres/gpu:medium:1";
    const std::vector<std::pair<JobRequest, std::string>> fitting{
        {{.gres = {.per_node = gpu + ",gres/bytes:11G"}}, "g1:1"},
        {{.gres = {.per_node = gpu + ",gres/bytes:11811160065"}}, "g2:1"},
        {{.gres = {.per_node = gpu + ",gres/bytes:11GB"}}, "g1:1"},
        {{.gres = {.per_node = gpu + ",gres/bytes:80G,gres/bytes:11G"}}, "g1:1"},
        {{.gres = {.per_node = gpu + ",gres/bytes:fast:60G"}}, "g2:1"},
        {{.gres = {.per_node = gpu + ",gres/vast:8193P"}}, "g2:1"},
        {{.gres = {.per_job = "gres/bytes:22G", .per_node = gpu}}, "g2:1"},
        {{.gres = {.per_job = "gres/bytes:22G", .per_node = gpu}, .min_nodes = 2}, "g1:1 g2:1"},
        {{.gres = {.per_node = gpu, .per_socket = "gres/bytes:6G"}, .sockets_per_node = 2}, "g2:1"},
        {{.gres = {.per_node = gpu, .per_task = "cpu=1,gres/bytes=4G"}, .tasks = 3}, "g2:1"},
    };
    for (const auto& [request, expected] : fitting) {
        trying(request.gres.per_job + request.gres.per_node + request.gres.per_socket + request.gres.per_task);
        EXPECT_EQ(layout(request, cluster), expected);
    }
    const std::vector<std::pair<JobRequest, std::string>> refused{
        {{.gres = {.per_node = gpu + ",gres/bytes:100G"}}, "100G of 'bytes' beside its GPUs, and the most is 80G"},
        {{.gres = {.per_node = gpu + ",gres/bytes:slow:21G"}}, "21G of 'bytes:slow'"},
        // In 64 bits, four times this would be 0.
        {{.gres = {.per_node = gpu, .per_task = "gres/vast=4096P"}, .max_nodes = 1, .tasks = 4}, "the most is 9000P"},
    };
    for (const auto& row : refused)
        EXPECT_HAS(REFUSAL(demand_of(row.first, cluster)).what(), row.second);
}

TEST(memory_for_each_gpu_is_counted_beyond_16_terabytes) {
    auto cluster = small_cluster();
    cluster.nodes[0].memory = 20 << 20;
    cluster.nodes[1].memory = 32 << 20;
    EXPECT_EQ(
        layout({.gres = {.per_node = "gres/gpu:1"}, .memory_per_gres = "gres/gpu:25000000"}, cluster, &Share::memory),
        "g2:25000000");
}

TEST(an_exclusive_partition_takes_every_gpu) {
    auto cluster = small_cluster();
    cluster.partitions[0].exclusive = true;
    EXPECT_EQ(layout({.gres = {.per_node = "gres/gpu:1"}}, cluster), "g1:4");
}

TEST(counts_cores_and_memory) {
    const GresLists two{.per_node = "gres/gpu:2"};
    const std::vector<std::tuple<JobRequest, std::string, std::string>> rows{
        {{.gres = two}, "g1:1", "g1:8000"},
        {{.gres = two, .cpus_per_gres = "gres/gpu:3", .memory_per_gres = "gres/gpu:1500"}, "g1:6", "g1:3000"},
        {{.gres = two, .tasks = 3, .cpus_per_task = 4, .memory_per_cpu = 100}, "g1:12", "g1:1200"},
        {{.gres = two, .tasks = 40, .overcommit = true, .memory_per_node = 0}, "g1:1", "g1:16000"},
        {{.gres = two, .memory_per_node = 500, .shuts_others_out = true}, "g1:1", "g1:500"},
    };
    for (const auto& [request, cores, memory] : rows) {
        trying(cores + ' ' += memory);
        EXPECT_EQ(layout(request, small_cluster(), &Share::cores), cores);
        EXPECT_EQ(layout(respelled(request), small_cluster(), &Share::memory), memory);
    }
}

TEST(hyperthreads_count_by_the_core) {
    auto cluster = small_cluster();
    cluster.nodes[0].cpus_per_core = 2;
    JobRequest request{.gres = {.per_node = "gres/gpu:1"}, .cpus_per_task = 5, .memory_per_cpu = 100};
    EXPECT_EQ(layout(request, cluster, &Share::cores), "g1:3");
    EXPECT_EQ(layout(request, cluster, &Share::memory), "g1:600");
    request.cpus_per_core = 1;
    EXPECT_EQ(layout(request, cluster, &Share::cores), "g1:5");
}

// The expected amounts are what Slurm 22.05 allocated without gpuresv.
TEST(counts_what_slurms_defaults_give) {
    const GresLists one{.per_job = "gres/gpu:1"};
    const GresLists two{.per_node = "gres/gpu:2"};
    const GresLists each{.per_task = "gres/gpu:1"};
    const Partition by_gpu{.memory_per_cpu = 1000, .memory_per_gpu = 3000, .cpus_per_gpu = 3};
    const Partition by_node{.memory_per_node = 5000, .max_memory_per_cpu = 2000, .first_node_memory = 16000};
    const Partition tight{.memory_per_cpu = 1000, .memory_per_gpu = 3000, .max_memory_per_cpu = 500, .cpus_per_gpu = 2};
    const Partition unsized{.memory_per_gpu = 3000, .max_memory_per_cpu = 2000, .first_node_memory = 16000};
    const Partition by_core{.memory_per_cpu = 100, .max_memory_per_cpu = 1000, .one_task_per_core = true};
    const Partition by_socket{.memory_per_cpu = 1000, .whole_sockets = true};
    // The partition, the threads of a core, the request, and its cores and memory.
    const std::vector<std::tuple<Partition, int, JobRequest, int, Megabytes>> rows{
        {by_gpu, 1, {.gres = two, .tasks = 4}, 6, 6000},
        {by_gpu, 1, {.gres = two, .cpus_per_task = 2}, 2, 6000},
        {by_gpu, 1, {.gres = each, .tasks = 3}, 9, 9000},
        {by_gpu, 1, {.gres = one, .memory_per_node = 4500}, 3, 4500},
        {by_gpu, 1, {.gres = one, .exclusive = true}, 16, 12000},
        {by_gpu, 1, {.exclusive = true}, 16, 16000},
        {by_node, 1, {.gres = one}, 3, 5000},
        {by_node, 1, {.gres = one, .memory_per_gres = "gres/gpu:500"}, 3, 500},
        {by_node, 1, {.gres = one, .memory_per_node = 0}, 8, 16000},
        {by_node, 1, {.gres = one, .tasks = 3, .memory_per_cpu = 3000}, 6, 9000},
        {tight, 1, {.gres = one}, 2, 3000},
        {tight, 1, {.gres = two, .tasks = 4}, 8, 6000},
        {unsized, 1, {.gres = one}, 8, 3000},
        {{.memory_per_gpu = 3000, .max_memory_per_cpu = 2000, .no_memory_per_cpu = true}, 1, {.gres = one}, 1, 3000},
        {by_core, 2, {.gres = one, .tasks = 4}, 4, 800},
        {by_core, 2, {.gres = one, .tasks = 3, .cpus_per_task = 3}, 6, 1200},
        {by_core, 2, {.gres = one, .tasks = 4, .tasks_per_core = 2}, 2, 400},
        {by_core, 2, {.gres = one, .tasks = 4, .tasks_per_core = 0xffff}, 2, 400},
        {by_core, 2, {.gres = one, .tasks = 4, .cpus_per_core = 1}, 4, 400},
        {by_core, 2, {.gres = one, .cpus_per_gres = "gres/gpu:4", .tasks = 4}, 2, 400},
        {by_core, 2, {.gres = each, .cpus_per_gres = "gres/gpu:3", .tasks = 3}, 6, 1200},
        {by_core, 2, {.gres = one, .memory_per_node = 4500}, 5, 4500},
        {by_core, 2, {.gres = one, .tasks = 2, .memory_per_cpu = 2500}, 4, 6672},
        {{.memory_per_cpu = 100}, 2, {.gres = one, .tasks = 3, .cpus_per_task = 3}, 5, 1000},
        {{.memory_per_cpu = 100}, 2, {.gres = one, .tasks = 4, .tasks_per_core = 1}, 4, 800},
        {by_socket, 1, {.gres = one}, 8, 8000},
        {by_socket, 1, {.gres = one, .tasks = 2}, 16, 16000},
    };
    for (int row = 0; const auto& [defaults, threads, request, cores, memory] : rows) {
        trying("row " + std::to_string(++row));
        auto cluster = cluster_of({node_with("g1", {{"medium", 4}})});
        cluster.nodes[0].cpus_per_core = threads;
        cluster.partitions = {defaults};
        cluster.partitions[0].nodes = {0};
        cluster.partitions[0].is_default = true;
        EXPECT_EQ(layout(request, cluster, &Share::cores), "g1:" + std::to_string(cores));
        EXPECT_EQ(layout(request, cluster, &Share::memory), "g1:" + std::to_string(memory));
    }
}

TEST(the_share_of_memory_that_a_job_is_given_brings_the_cpus_for_it) {
    auto cluster = small_cluster();
    cluster.partitions[0].max_memory_per_cpu = 1500;
    const JobRequest request{.gres = {.per_node = "gres/gpu:2"}, .tasks = 4};
    EXPECT_EQ(layout(request, cluster, &Share::cores), "g1:6");
    cluster.partitions[0].widens_tasks_evenly = true;
    EXPECT_EQ(layout(request, cluster, &Share::cores), "g1:8");
}

TEST(a_job_without_a_time_limit_has_the_one_that_slurm_filled_in) {
    auto cluster = small_cluster();
    const auto nodes = cluster.partitions[0].nodes;
    cluster.partitions.push_back({.name = "first", .nodes = {2}, .default_time = 3h});
    cluster.partitions.push_back({.name = "day", .nodes = nodes, .max_time = 24h});
    cluster.partitions.push_back({.name = "week", .nodes = {2}, .max_time = 168h});
    // The partitions, the limit that Slurm shows, and the job's limit and runtime.
    const std::vector<std::tuple<std::string, Duration, Duration, Duration>> rows{
        {"first,gpu", 3h, 3h, 3h}, {"first,day", 3h, 3h, 3h}, {"week,day", 168h, 24h, 24h}, {"day", 2h, 2h, 2h},
        {"", 30min, 30min, 30min}, {"", 48h, 48h, 1h},        {"", forever, forever, 1h}};
    for (const auto& [partitions, shown, limit, runtime] : rows) {
        trying(partitions + ' ' + duration_text(shown));
        const JobRequest request{.partition = partitions, .gres = {.per_node = "gres/gpu:medium:1"}};
        const auto resolved = resolve(request, cluster, {}, Search::all_options, {.filled_limit = shown});
        const auto& option = std::get<Demand>(resolved).options.front();
        EXPECT_EQ(option.limit, limit);
        EXPECT_EQ(option.runtime, runtime);
        EXPECT(option.runtime_from_partition);
    }
}

TEST(an_untyped_request_takes_the_cheapest_class_but_never_a_mig_slice) {
    const auto cluster = cluster_of(
        {node_with("g1", {{"medium", 4}}), node_with("h1", {{"large", 2}}), node_with("m1", {{"1g.5gb", 7}})});
    const Config config{.classes = {{.name = "medium", .rate = 2000}}};
    Names classes;
    for (const auto& option : demand_of({.gres = {.per_node = "gres/gpu:1"}}, cluster, config).options)
        classes.push_back(option.shape.gpu_class);
    EXPECT_EQ(join(classes), "large, medium");
    EXPECT_EQ(layout({.gres = {.per_node = "gres/gpu:1g.5gb:1"}}, cluster), "m1:1");
}

TEST(a_lease_lasts_the_runtime_and_its_buffer) {
    using Limit = std::optional<Duration>;
    // --time, --time-min, the partition's DefaultTime, and the lease.
    const std::vector<std::tuple<Limit, Limit, Limit, Duration>> rows{
        {{}, {}, {}, 70min},  {2h, {}, {}, 2h},       {8h, 2h, {}, 130min},  {{}, {}, 3h, 3h},
        {{}, {}, 900h, 168h}, {900h, {}, 900h, 168h}, {800h, {}, 900h, 800h}};
    for (const auto& [limit, least, usual, length] : rows) {
        auto cluster = small_cluster();
        cluster.partitions[0].default_time = usual;
        const auto demand = demand_of({.gres = {.per_node = "gpu"}, .time_limit = limit, .time_min = least}, cluster);
        EXPECT_EQ(demand.options.front().lease_length({}, 168h), length);
    }
}

TEST(a_partition_that_would_not_start_a_job_is_avoided_or_else_named) {
    const JobRequest request{.partition = "strict",
                             .gres = {.per_node = "gres/gpu:medium:1"},
                             .min_nodes = 2,
                             .memory_per_node = 500,
                             .time_limit = 1h};
    const Submitter plain{.account = "lab", .qos = "normal", .groups = {"students"}};
    const Submitter exempt{.any_time = true, .fewer_nodes = true, .more_nodes = true, .super_user = true};
    const std::vector<std::tuple<Partition, Submitter, std::string>> rows{
        {{.max_time = 59min}, plain, "PartitionTimeLimit"},
        {{.max_time = 1h, .min_nodes = 2, .max_nodes = 2, .max_memory_per_node = 500}, plain, ""},
        {{.min_nodes = 3}, plain, "PartitionNodeLimit"},
        {{.max_nodes = 1}, plain, "PartitionNodeLimit"},
        {{.max_memory_per_node = 499}, plain, "MaxMemPerLimit"},
        {{.starts_jobs = false}, plain, "PartitionDown"},
        {{.max_nodes = 1, .starts_jobs = false}, plain, "PartitionNodeLimit"},
        {{.root_only = true}, plain, "PartitionConfig"},
        {{.needs_reservation = true}, plain, "PartitionConfig"},
        {{.groups = {"staff"}}, plain, "PartitionConfig"},
        {{.accounts = {.allowed = {"physics"}}}, plain, "AccountNotAllowed"},
        {{.accounts = {.denied = {"lab"}}}, plain, "AccountNotAllowed"},
        {{.qos = {.allowed = {"high"}}}, plain, "QOSNotAllowed"},
        {{.qos = {.denied = {"normal"}}}, plain, "QOSNotAllowed"},
        {{.accounts = {{"lab"}, {"lab"}}, .qos = {{"normal"}}, .groups = {"staff", "students"}}, plain, ""},
        {{.max_time = 1min, .min_nodes = 3, .max_nodes = 1, .root_only = true, .groups = {"staff"}}, exempt, ""},
        // Without accounting.
        {{.accounts = {.allowed = {"lab"}}}, {}, "AccountNotAllowed"},
        {{.accounts = {.denied = {"lab"}}, .qos = {.allowed = {"high"}}}, {}, ""},
    };
    for (const auto& [rules, submitter, word] : rows) {
        trying(word);
        auto cluster = small_cluster();
        auto& strict = cluster.partitions.emplace_back(rules);
        strict.name = "strict";
        strict.nodes = cluster.partitions[0].nodes;
        auto either = request;
        either.partition = "strict,gpu";
        const auto alone = std::get<Demand>(resolve(request, cluster, {}, Search::all_options, submitter));
        const auto chosen = std::get<Demand>(resolve(either, cluster, {}, Search::all_options, submitter));
        EXPECT_EQ(std::string(alone.blocked), word);
        EXPECT_EQ(std::string(chosen.blocked), "");
        EXPECT_EQ(chosen.options.front().shape.partition->name, word.empty() ? "strict" : "gpu");
    }
}

TEST(refuses_what_can_never_start_and_names_the_limit) {
    const GresLists one{.per_node = "gres/gpu:medium:1"};
    const std::vector<std::tuple<JobRequest, std::string, std::string>> rows{
        {{.gres = {.per_node = "gres/gpu:MEDIUM:1"}}, "UnknownGpuClass", "large, medium. Did you mean 'medium'?"},
        {{.gres = {"gres/gpu:medium:4", "gres/gpu:2"}}, "RequestInfeasible", "Name the class of each"},
        {{.gres = {.per_node = "gres/shard:1"}}, "RequestInfeasible", "--gres=gpu:1"},
        {{.gres = {.per_job = "gres/mps:50"}}, "RequestInfeasible", "(mps)"},
        {{.gres = {.per_node = "gres/gpu:1k"}}, "RequestInfeasible", "1024 GPUs on a node, and the most is 4"},
        {{.gres = {.per_job = "gres/gpu:large:3"}}, "RequestInfeasible", "3 large GPUs, and the most is 2"},
        {{.gres = one, .min_nodes = 3}, "RequestInfeasible", "3 nodes, and the most is 2"},
        {{.gres = one, .cpus_per_task = 17}, "RequestInfeasible", "17 CPUs (cores) on a node, and the most is 16"},
        {{.gres = one, .sockets_per_node = 3}, "RequestInfeasible", "3 sockets on a node, and the most is 2"},
        {{.gres = one, .cores_per_socket = 9}, "RequestInfeasible", "9 cores on a socket, and the most is 8"},
        {{.gres = one, .threads_per_core = 2}, "RequestInfeasible", "2 threads on a core, and the most is 1"},
        {{.gres = one, .temporary_disk = 5}, "RequestInfeasible", "5 MB of temporary disk, and the most is 0"},
        {{.gres = one, .memory_per_node = 16001}, "RequestInfeasible", "the most is 16000 MB"},
        {{.gres = one, .nodelist = {"h1", {"h1"}}}, "NoMatchingNode", "Those nodes have 2 large GPUs"},
        {{.gres = one, .constraint = "v100"}, "NoMatchingNode", "--constraint='v100'"},
        {{.gres = one, .min_nodes = 2, .constraint = "[a40|l40]"}, "NoMatchingNode", "--constraint="},
        {{.gres = one, .constraint = "a40&"}, "NoMatchingNode", "'a40&' is not a constraint"},
    };
    for (const auto& [request, code, text] : rows) {
        trying(text);
        for (const auto& spelled : {request, respelled(request)}) {
            const auto refusal = REFUSAL(demand_of(spelled, small_cluster()));
            EXPECT_EQ(refusal.code, code);
            EXPECT_HAS(refusal.what(), text);
        }
    }
}

TEST(a_possible_job_is_not_refused_for_the_length_of_the_search) {
    const auto cluster = large_cluster();
    const auto nodes_for = [&](const JobRequest& job) { return demand_of(job, cluster).options.front().shape.nodes; };
    EXPECT_EQ(nodes_for({.gres = {.per_job = "gres/gpu:large:1000"}}), 500);
    EXPECT_EQ(nodes_for({.gres = {.per_node = "gres/gpu:1"}, .tasks = 1000, .memory_per_cpu = 8000}), 500);
    // These rule out the class that is tried first.
    EXPECT_EQ(nodes_for({.gres = {.per_node = "gres/gpu:1"}, .constraint = "rack1"}), 1);
    EXPECT_EQ(nodes_for({.gres = {.per_node = "gres/gpu:1"}, .nodelist = {"n1001", {"n1001"}}}), 1);
}

PROPERTY(every_option_holds_its_job_and_pinning_keeps_the_count, 300) {
    const auto cluster = small_cluster();
    const int count = pick(1, 4);
    JobRequest request{.min_nodes = pick(0, 2), .tasks = pick(0, 6), .cpus_per_task = pick(0, 6)};
    request.max_nodes = toss() ? request.min_nodes + pick(0, 2) : 0;
    const auto list =
        one_of<std::string GresLists::*>({&GresLists::per_job, &GresLists::per_node, &GresLists::per_task});
    request.gres.*list = one_of<std::string>({"gres/gpu:", "gres:gpu:medium:"}) + std::to_string(count);
    const auto resolved = resolve(request, cluster, {});
    EXPECT_EQ(resolve(request, cluster, {}, Search::first_option).index(), resolved.index());
    if (const auto* reason = std::get_if<Reason>(&resolved))
        return EXPECT(!reason->waiting_helps);
    for (const auto& option : std::get<Demand>(resolved).options) {
        const int nodes = option.shape.nodes;
        const int tasks = request.tasks > 0 ? request.tasks : nodes;
        const int gpus = count * (list == &GresLists::per_job ? 1 : list == &GresLists::per_node ? nodes : tasks);
        const auto placement = first_placement(option, cluster);
        EXPECT_EQ(total_of(option.shape.total), gpus);
        EXPECT(total_of(gpus_of(placement)) >= gpus);
        EXPECT(nodes >= request.min_nodes && (request.max_nodes == 0 || nodes <= request.max_nodes));

        auto pinned = pinned_to(request, option.shape, placement, cluster);
        pinned.nodelist.names = split(pinned.nodelist.text, ',');
        const auto again = demand_of(pinned, cluster).options;
        EXPECT_EQ(again.size(), 1U);
        EXPECT_EQ(again.front().shape.total, option.shape.total);
        EXPECT_EQ(nodes_of(first_placement(again.front(), cluster)), nodes_of(placement));
    }
}

TEST(pinning_names_the_class_on_a_node_that_has_two) {
    const auto cluster = cluster_of({node_with("g1", {{"medium", 3}, {"large", 1}})});
    const JobRequest request{.gres = {.per_node = "gres:nic:1,gres:gpu:2"}, .time_limit = 2h, .time_min = 1h};
    const auto option = demand_of(request, cluster).options.front();
    const auto pinned = pinned_to(request, option.shape, first_placement(option, cluster), cluster);
    EXPECT_EQ(pinned.gres.per_node, "gres:nic:1,gres:gpu:medium:2");
    EXPECT_EQ(pinned.memory_per_node, 8000);
    EXPECT(!pinned.time_min);
}

TEST(pinning_leaves_a_job_what_slurms_memory_limits_give_it) {
    auto cluster = small_cluster();
    const auto pinned = [&](const JobRequest& request) {
        const auto option = demand_of(request, cluster).options.front();
        return pinned_to(request, option.shape, first_placement(option, cluster), cluster);
    };
    const GresLists one{.per_node = "gres/gpu:1"};
    cluster.partitions[0].max_memory_per_cpu = 2000;
    EXPECT_EQ(pinned({.gres = one, .tasks = 2, .memory_per_node = 4000}).tasks_per_node, 0);
    EXPECT_EQ(pinned({.gres = one, .tasks = 2, .memory_per_node = 4500}).tasks_per_node, 2);
    cluster.partitions[0].max_memory_per_cpu = 0;
    cluster.partitions[0].max_memory_per_node = 4000;
    EXPECT_EQ(pinned({.gres = one, .tasks = 4, .memory_per_cpu = 1000}).max_nodes, 1);
    EXPECT_EQ(pinned({.gres = one, .tasks = 5, .memory_per_cpu = 1000}).max_nodes, 0);
}

TEST(pinning_keeps_a_list_that_names_just_the_chosen_nodes) {
    const auto cluster = small_cluster();
    const JobRequest request{.gres = {.per_node = "gres/gpu:1"}, .tasks = 3, .nodelist = {"g2,g1,g1", {"g1", "g2"}}};
    const auto option = demand_of(request, cluster).options.front();
    EXPECT_EQ(pinned_to(request, option.shape, first_placement(option, cluster), cluster).nodelist.text, "g2,g1,g1");
}

// A random expression, and whether a node with the features a and b meets it.
std::pair<std::string, bool> any_expression(int depth) {
    const auto term = [&]() -> std::pair<std::string, bool> {
        if (depth == 0 || toss())
            return one_of<std::pair<std::string, bool>>({{"a", true}, {"b", true}, {"c", false}, {"ab", false}});
        const auto inner = any_expression(depth - 1);
        return {'(' + inner.first + ')', inner.second};
    };
    auto whole = term();
    for (int left = pick(0, 3); left > 0; --left) {
        const char operation = one_of<char>({'&', '|', ','});
        const auto [text, holds] = term();
        whole = {whole.first + operation + text, operation == '|' ? whole.second || holds : whole.second && holds};
    }
    return whole;
}

PROPERTY(constraints_are_read_from_left_to_right, 200) {
    const auto [text, holds] = any_expression(2);
    trying(text);
    EXPECT_EQ(Constraint::passes(Constraint(text).alternatives().at(0).each, {"a", "b"}), holds);
}

TEST(refuses_broken_constraints) {
    for (const std::string text : {"&", "a|", "(a", "a)", "[a|b)", "a*", "a*x", "a*-1", "()", "((((((a))))))"}) {
        trying(text);
        EXPECT_HAS(REFUSAL(Constraint{text}).what(), quote(text));
    }
}

} // namespace
} // namespace gpuresv::test
