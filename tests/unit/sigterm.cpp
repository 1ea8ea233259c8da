// Which processes get SIGTERM in a stop, and when.
#include "spank_gpuresv/sigterm.h"

#include "tests/unit/harness.h"

namespace gpuresv::test {
namespace {

using Ids = std::vector<pid_t>;

const Process shell{.is_shell = true};
const Process shell_with_trap{.is_shell = true, .catches_sigterm = true};

Process reader_of(const std::string& pipe, Process process) {
    process.input = pipe;
    process.reads = {pipe};
    return process;
}

TEST(what_a_trainer_needs_is_signalled_only_once_it_has_ended) {
    ProcessTable job{{1, shell},
                     {2, {.parent = 1, .catches_sigterm = true, .writes = {"out"}}},
                     {3, {.parent = 2, .catches_sigterm = true, .writes = {"out"}}},
                     {4, reader_of("out", {.parent = 1})},
                     {5, {.parent = 1, .in_background = true}}};
    SigtermPlan plan(job);
    EXPECT_EQ(plan.take_due(job), Ids{1, 2});
    job.erase(1);
    EXPECT_EQ(plan.take_due(job), Ids{});
    job.erase(2);
    EXPECT_EQ(plan.take_due(job), Ids{3});
    job.erase(3);
    // The reader is left to end by itself.
    EXPECT_EQ(plan.take_due(job), Ids{5});
    EXPECT(plan.is_done());
}

TEST(a_trap_is_let_run_by_ending_the_command_that_its_shell_waits_for) {
    ProcessTable job{{1, shell_with_trap}, {2, {.parent = 1, .writes = {"out"}}}, {3, reader_of("out", {.parent = 1})}};
    SigtermPlan plan(job);
    EXPECT_EQ(plan.take_due(job), Ids{1, 2, 3});
    // The trap's own command.
    job[4] = {.parent = 1};
    EXPECT_EQ(plan.take_due(job), Ids{});
}

TEST(a_launcher_is_spared_only_while_it_reads_from_a_trainer) {
    const Process trainer{.parent = 1, .catches_sigterm = true, .writes = {"out"}};
    const ProcessTable waiting{{1, {}}, {2, trainer}};
    EXPECT_EQ(SigtermPlan(waiting).take_due(waiting), Ids{1, 2});

    ProcessTable reading{{1, {.reads = {"out"}}}, {2, trainer}};
    SigtermPlan plan(reading);
    EXPECT_EQ(plan.take_due(reading), Ids{2});
    reading.erase(2);
    EXPECT_EQ(plan.take_due(reading), Ids{1});
}

PROPERTY(srun_is_never_signalled_and_no_process_twice_and_a_job_without_handlers_at_once, 500) {
    const bool has_handlers = toss();
    ProcessTable job;
    for (pid_t id = 1, last = pick(1, 10); id <= last; ++id) {
        job[id] = {.parent = pick(0, id - 1),
                   .is_srun = has_handlers && pick(0, 5) == 0,
                   .is_shell = toss(),
                   .catches_sigterm = has_handlers && toss(),
                   .in_background = toss(),
                   .writes = {std::to_string(id)}};
        if (toss())
            job[id] = reader_of(std::to_string(pick(1, last)), job[id]);
    }
    SigtermPlan plan(job);
    std::set<pid_t> signalled;
    for (bool first = true; !job.empty(); first = false) {
        for (const pid_t id : plan.take_due(job))
            EXPECT(signalled.insert(id).second && !job.at(id).is_srun);
        EXPECT(has_handlers || !first || signalled.size() == job.size());
        job.erase(std::next(job.begin(), pick(0, static_cast<int>(job.size()) - 1)));
    }
}

} // namespace
} // namespace gpuresv::test
