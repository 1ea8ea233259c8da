// What the job_submit plugin decides, and the state that it keeps in a job's AdminComment.
#include "common/gate/routing.h"
#include "common/gate/submission.h"
#include "common/model/job_state.h"
#include "tests/unit/clusters.h"
#include "tests/unit/harness.h"

namespace gpuresv::test {
namespace {

constexpr Time now = from_unix(1'799'053'200); // 2027-01-04 09:00 UTC
const GresLists one_gpu{.per_node = "gres/gpu:medium:1"};

Answer answer_to(const Submission& job, const Cluster& cluster = small_cluster()) {
    const Snapshot snapshot{{.zone = {}}, cluster};
    const auto bookings = [](Uid user, const std::string& workspace) {
        return std::vector<Reservation>{{.id = ReservationId{12},
                                         .details = Booking{.name = "thesis"},
                                         .payer = {workspace, user},
                                         .gpus = {{"medium", 2}},
                                         .span = {now, now + 2h}}};
    };
    return ungated(job.request, &cluster) ? check_gpuless(job, &snapshot, bookings).value_or(Answer{})
                                          : check_submission(job, &snapshot, bookings, now);
}

TEST(gates_exactly_the_jobs_that_could_get_a_managed_gpu) {
    const auto cluster = small_cluster();
    const std::vector<std::tuple<const char*, JobRequest, bool>> rows{
        {"--gres", {.gres = one_gpu}, true},
        {"--gpus", {.gres = {.per_job = "gres:gpu:1"}}, true},
        {"--gpus-per-socket", {.gres = {.per_socket = "gres/gpu:1"}}, true},
        {"--tres-per-task", {.gres = {.per_task = "cpu=2,gres/gpu=1"}}, true},
        {"--ntasks-per-gpu", {.tasks = 2, .tasks_per_gpu = 2}, true},
        {"shard", {.gres = {.per_node = "gres/shard:1"}}, true},
        {"--exclusive", {.exclusive = true}, true},
        {"--exclusive with unknown syntax", {.exclusive = true, .constraint = "{a40}*"}, true},
        {"two partitions", {.partition = "cpu,gpu", .gres = one_gpu}, true},
        {"a new partition", {.partition = "new", .gres = one_gpu}, true},
        {"an unmanaged partition", {.partition = "cpu", .gres = one_gpu, .exclusive = true}, false},
        {"gpu:0", {.gres = {.per_node = "gres/gpu:1,gres/gpu:0"}}, false},
        {"another resource", {.gres = {.per_node = "gres/nic:1"}}, false},
        {"--exclusive=user", {.shuts_others_out = true}, false},
        {"--exclusive elsewhere", {.exclusive = true, .exclude = {"all", {"g1", "g2", "h1"}}}, false},
    };
    for (const auto& [name, request, gated] : rows) {
        trying(name);
        EXPECT_EQ(!ungated(request, &cluster), gated);
    }
    trying("before the cluster is known");
    EXPECT(!ungated({.gres = one_gpu}, nullptr));
    EXPECT_EQ(ungated({.tasks = 2}, nullptr), JobRequest{.tasks = 2});
}

TEST(a_whole_node_job_without_gpus_is_steered_to_other_nodes) {
    auto cluster = small_cluster();
    cluster.partitions[0].exclusive = true;
    EXPECT(!ungated({}, &cluster));
    cluster.partitions[0].other_nodes = 1;
    EXPECT_EQ(ungated({}, &cluster).value().exclude.text, "g1,g2,h1");
    EXPECT(!ungated({.nodelist = {"g1", {"g1"}}}, &cluster));
}

TEST(a_cpu_job_takes_the_cores_that_go_with_its_memory) {
    const auto cluster = small_cluster();
    const auto passed = [&](const JobRequest& request) { return ungated(request, &cluster).value(); };
    EXPECT_EQ(passed({.memory_per_node = 1000}), JobRequest{.memory_per_node = 1000});
    EXPECT_EQ(passed({.memory_per_node = 4500}).cpus_per_node, 5);
    EXPECT_EQ(passed({.memory_per_node = 0}).cpus_per_node, 16);
    EXPECT_EQ(passed({}).memory_per_cpu, 1000);
    EXPECT_EQ(passed({.cpus = 2, .memory_per_cpu = 3000}),
              JobRequest{.cpus = 6, .cpus_per_task = 3, .cpus_per_node = 3, .memory_per_cpu = 1000});
}

TEST(huge_cpu_counts_do_not_overflow) {
    auto cluster = cluster_of({node_with("g1", {{"medium", 4}})});
    cluster.nodes[0].cores = 256;
    EXPECT(ungated({.cpus = largest_count, .memory_per_cpu = 15000}, &cluster).value().cpus >= largest_count);
    const JobRequest wide{.tasks_per_node = 65000, .cpus_per_task = 65000, .memory_per_node = 0};
    EXPECT_EQ(ungated(wide, &cluster), wide);
}

TEST(refuses_at_submission_with_a_remedy) {
    const std::vector<std::pair<Submission, std::string>> rows{
        {{.request = {.gres = one_gpu}, .scrontab = true}, "Let it run sbatch"},
        {{.request = {.gres = one_gpu}, .immediate = true}, "--immediate=10"},
        {{{.gres = {.per_node = "gres/gpu:huge:1"}}}, "UnknownGpuClass: "},
        {{{.booking = "thesys", .gres = one_gpu}}, "Did you mean 'thesis'?"},
        {{{.booking = "thesis", .gres = {.per_node = "gres/gpu:large:1"}}}, "another class or workspace"},
        {{{.booking = "12", .gres = {.per_node = "gres/gpu:3"}}}, "ReservationTooSmall: "},
        {{{.booking = "thesis"}}, "NoGpuRequest: This job names booking 12"},
        {{{.no_overstay = true}}, "NoGpuRequest: This job has --gpuresv-no-overstay"},
    };
    for (const auto& [job, text] : rows) {
        trying(text);
        EXPECT(answer_to(job).refusal);
        EXPECT_HAS(answer_to(job).text, text);
    }
}

TEST(tells_a_terminal_what_to_expect_and_a_script_nothing) {
    const std::vector<std::pair<JobRequest, std::string>> rows{
        {{.gres = one_gpu, .time_limit = 1h}, "booking 12 (2 medium GPUs, 2027-01-04 09:00 to 11:00 UTC)"},
        {{.gres = one_gpu, .time_limit = 5h}, "then a lease of 1 medium GPU for 3h, costing up to 3 SU"},
        {{.booking = "thesis", .gres = one_gpu, .time_limit = 5h}, "at no extra cost"},
        {{.gres = {.per_job = "gres/gpu:large:2"}, .time_limit = 90min}, "2 large GPUs for 1h30m, costing up to 3 SU"},
        {{.time_limit = 1h}, ""},
        {{.exclusive = true, .time_limit = 1h}, "too small for it. This job will take a lease of 4 medium GPUs"},
        {{.gres = one_gpu, .best_effort = true}, "OptionIgnored: "},
    };
    for (const auto& [request, text] : rows) {
        trying(text);
        const auto told = answer_to({.request = request, .at_terminal = true});
        EXPECT(!told.refusal && told.text.empty() == text.empty());
        EXPECT_HAS(told.text, text);
        EXPECT(!answer_to({request}).refusal);
        EXPECT_EQ(answer_to({request}).text, "");
    }
}

TEST(a_sample_of_the_nodes_changes_no_answer) {
    const auto cluster = large_cluster();
    const auto snapshot = parse_snapshot(snapshot_text({{.timezone = "UTC"}, cluster}));
    EXPECT_EQ(snapshot.sample.value().nodes.size(), 4U);
    const std::vector<std::pair<JobRequest, bool>> rows{
        {{.gres = one_gpu}, true},
        {{.gres = one_gpu, .min_nodes = 600}, true},
        {{.gres = one_gpu, .min_nodes = 601}, false},
        {{.gres = one_gpu, .nodelist = {"n2198", {"n2198"}}}, true},
        {{.gres = one_gpu, .nodelist = {"n2199", {"n2199"}}}, false},
        {{.gres = one_gpu, .constraint = "rack38"}, true},
        {{.gres = {.per_node = "gres/gpu:large:3"}}, false},
    };
    for (const auto& [request, accepted] : rows) {
        const auto answer = check_submission({request}, &snapshot, {}, now);
        EXPECT_EQ(!answer.refusal, accepted);
        EXPECT_EQ(answer.text, answer_to({request}, cluster).text);
    }
}

TEST(accepts_jobs_while_the_daemon_is_down) {
    const auto answer = check_submission({{.gres = one_gpu}}, nullptr, {}, now);
    EXPECT(!answer.refusal);
    EXPECT_HAS(answer.text, "ServiceUnavailable: ", "safe");
}

std::string repeated(const std::string& head, const std::string& tail, std::size_t length) {
    std::string text;
    for (int number = 0; text.size() < length; ++number)
        text.append(head).append(tail.empty() ? "" : std::to_string(number) + tail);
    return text;
}

TEST(no_submission_stalls_a_large_cluster) {
    const auto cluster = large_cluster();
    const auto choices = '[' + repeated("f", "|", 220) + "ib]";
    const std::vector<std::pair<const char*, JobRequest>> rows{
        {"many types", {.gres = {.per_node = repeated("gpu:", ":1,", 200'000)}}},
        {"many entries", {.gres = {.per_node = repeated("gres/gpu:1,", "", 60'000)}}},
        {"--cpus-per-gpu", {.gres = one_gpu, .cpus_per_gres = repeated("gres/gpu:99,", "", 60'000)}},
        {"--mem-per-gpu", {.gres = one_gpu, .memory_per_gres = repeated("gres/gpu:1m,", "", 60'000)}},
        {"many partitions", {.partition = repeated("gpu,", "", 60'000), .gres = one_gpu, .cpus_per_task = 99}},
        {"many features", {.gres = one_gpu, .constraint = repeated("x|", "", 1000) + 'x'}},
        {"many choices", {.gres = one_gpu, .constraint = choices + repeated("&x", "", 780)}},
        {"many choices, no GPU", {.constraint = choices + repeated("&x", "", 780)}},
        {"the most choices", {.gres = one_gpu, .max_nodes = 900, .constraint = choices + "&ib"}},
        {"counts that cannot be met", {.gres = one_gpu, .constraint = repeated("ib*1&", "", 600) + "x*1"}},
        {"many counts", {.gres = one_gpu, .constraint = repeated("ib*1&", "", 1000) + "x*1"}},
    };
    for (const auto& [name, request] : rows) {
        trying(name);
        const Submission submission{.request = request, .at_terminal = true};
        expect_no_stall([&] { answer_to(submission, cluster); });
    }
}

std::string hostile_text() {
    return text_from({"gpuresv:1:", "gpuresv:", "1:", R"(gpuresv:1:{"grant":{"run":9}})", "{", "}", "[]", "\"", "\\",
                      "|", " ", "\n", "é", "site=x"},
                     8);
}

JobState any_state() {
    JobState state{.request = {.account = hostile_text(), .gres = {.per_node = hostile_text()}, .tasks = pick(0, 2)},
                   .since = now,
                   .revision = pick(0, 2),
                   .hold = one_of<Hold>({Hold::none, Hold::owner, Hold::administrator}),
                   .reason = hostile_text()};
    // Zero and nothing differ in these.
    if (toss())
        state.request.memory_per_node = pick(0, 1);
    if (toss())
        state.ended_attempt = pick(0, 1);
    if (toss())
        state.grant = {.run = RunId{pick(0, 1)}, .warning = TerminationWarning{now, hostile_text()}};
    return state;
}

PROPERTY(only_the_state_that_was_written_last_is_read, 300) {
    const auto comment = hostile_text();
    const auto state = any_state();
    trying(comment);
    EXPECT(!read_state(without_state(comment)));
    EXPECT_EQ(read_state(with_state(comment, state)), state);
    EXPECT_EQ(read_state(with_state(with_state(comment, any_state()) + with_state("", any_state()), state)), state);
    EXPECT(!contains(with_state("", state), '|'));
    EXPECT(!contains(with_state("", state), '\n'));
}

PROPERTY(other_tools_text_is_kept, 100) {
    const Names words{"{\"site\":1}", "a|b", "gpuresv", "é", "x y"};
    const auto before = one_of(words) + text_from(words, 2);
    const auto later = one_of(words);
    const auto comment = with_state(with_state(before, any_state()) + ' ' + later, any_state());
    EXPECT_EQ(without_state(comment), before + ' ' + later);
}

TEST(a_damaged_state_keeps_the_job_gated) {
    for (const std::string rest : {"", "{\"grant\":{", "[1]", R"({"revision":"x"})", "{\"revision\":99999999999}"}) {
        trying(rest);
        EXPECT_EQ(read_state("gpuresv:1:" + rest), JobState{.stale = true});
    }
}

TEST(bytes_that_are_not_utf8_do_not_damage_the_state) {
    EXPECT_EQ(read_state(with_state("", {.request = {.account = "caf\xe9"}})).value().request.account, "caf?");
}

// Jobs outlive upgrades. Never change this text.
TEST(a_format_1_comment_stays_readable) {
    const auto* comment =
        R"(site=x gpuresv:1:{"request":{"partition":"gpu","account":"lab","booking":"thesis","per_job":"gres:gpu:4",)"
        R"("per_node":"gres:gpu:medium:2","min_nodes":2,"max_nodes":2,"tasks":4,"mem":0,"time":7200,"time_min":600,)"
        R"("nodelist":"g[1-2]","constraint":"a40\u007cl40","no_overstay":true},"since":1799053200,"revision":3,)"
        R"("pinned":5,"hold":2,"grant":{"run":7,"attempt":1,"serial":2,"reservation":12,"guarantee":1799056800,)"
        R"("grace":60,"bell_port":6821,"warning":{"earliest_stop":1799056800,"message":"soon"},"signal_due":true,)"
        R"("deadline":1799056860},"ended_attempt":0,"reason":"why"})";
    const JobState state{.request = {.partition = "gpu",
                                     .account = "lab",
                                     .booking = "thesis",
                                     .gres = {"gres:gpu:4", "gres:gpu:medium:2"},
                                     .min_nodes = 2,
                                     .max_nodes = 2,
                                     .tasks = 4,
                                     .memory_per_node = 0,
                                     .time_limit = 2h,
                                     .time_min = 10min,
                                     .nodelist = {"g[1-2]"},
                                     .constraint = "a40|l40",
                                     .no_overstay = true},
                         .since = now,
                         .revision = 3,
                         .pinned = 5,
                         .hold = Hold::administrator,
                         .grant = Grant{.run = RunId{7},
                                        .attempt = 1,
                                        .serial = 2,
                                        .reservation = ReservationId{12},
                                        .guarantee = now + 1h,
                                        .grace = 60s,
                                        .notification_port = 6821,
                                        .warning = {{now + 1h, "soon"}},
                                        .signal_due = true,
                                        .deadline = now + 61min},
                         .ended_attempt = 0,
                         .reason = "why"};
    EXPECT_EQ(read_state(comment), state);
}

TEST(an_order_counts_only_at_the_start_of_a_comment) {
    const Order order{.kind = Order::Kind::release, .revision = 2, .grant = Grant{}, .pinned = {{.gres = one_gpu}}};
    EXPECT_EQ(read_order(order_text(order)), order);
    EXPECT(!read_order(' ' + order_text(order)));
    EXPECT(!read_order(with_state("", {.reason = order_text(order)})));
}

} // namespace
} // namespace gpuresv::test
