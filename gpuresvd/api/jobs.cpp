#include "common/decide/messages.h"
#include "common/ledger/changes.h"
#include "common/policy/queue_order.h"
#include "common/slurm/job_calls.h"
#include "common/slurm/library.h"
#include "gpuresvd/api/calls.h"
#include "gpuresvd/api/consent.h"
#include "gpuresvd/service/record_json.h"

#include <cmath>
#include <fmt/core.h>

namespace gpuresv {
namespace {

constexpr int usual_events = 1000;
constexpr std::size_t most_jobs_listed = 500;
constexpr std::size_t usual_queue_length = 1000;
constexpr std::size_t longest_queue_shown = 10'000;

JobId parse_job(std::string_view text) {
    // Slurm numbers the components of a heterogeneous job one after the other.
    const auto [leader, offset] = cut(trim(text), '+');
    auto id = JobId::parse(leader.substr(0, leader.find("_[")));
    const auto component = offset.empty() ? 0 : parse_number<std::uint32_t>(offset);
    if (!id || !component || id->number == 0)
        throw malformed(quote(text) +
                        " is not a job's number. Write it as squeue shows it: 4711, or 4711_5 for a task.");
    id->number += *component;
    return *id;
}

// For a task without a record of its own, this finds its array. For an array, it finds a task that is not over.
const Job* find_job(const Observation& seen, const JobId& id) {
    const Job* found = seen.job(id);
    if (found)
        return found;
    for (const auto& job : seen.jobs) {
        const bool stands_for_it = id.task ? job.id.number == id.number && !job.next_tasks.empty()
                                           : job.id.number == id.number || job.record == id.number;
        if (stands_for_it && (!found || job.phase < found->phase))
            found = &job;
    }
    return found;
}

const Run* run_of(const LedgerCache& ledger, const JobId& job) {
    for (const auto& [id, run] : ledger.runs())
        if (run.job == job)
            return &run;
    return nullptr;
}

// A task may be named by its SLURM_JOB_ID. The last task's is the array's number, which could mean any of the tasks.
const Run& run_named(const Call& call, const Transaction& transaction, const JobId& id) {
    const Run* named = nullptr;
    for (const auto& job : transaction.seen.jobs) {
        const bool itself = job.id == id || (!id.task && job.record == id.number);
        const auto* run = job.phase == Job::Phase::running && (itself || (!id.task && job.id.number == id.number))
                              ? run_of(transaction.ledger, job.id)
                              : nullptr;
        if (!run || !run->running() || access_to(run->payer, call.person, transaction.config) != Access::full)
            continue;
        if (!itself)
            throw malformed(fmt::format("Job {} is an array. Name one task, as in {}.", id.text(), job.id.text()));
        named = run;
    }
    if (!named)
        throw not_found(fmt::format("You have no running GPU job {}.", id.text()));
    return *named;
}

Payer owner_of(const Job& job, const Config& config) {
    return {job.state ? config.workspace_of(job.state->request) : "", job.user};
}

Json explanation(const JobId& job, std::string_view code, const std::string& message, bool waiting_helps,
                 std::optional<Time> start = {}) {
    return Json::object({{"job", job.text()},
                         {"code", code},
                         {"message", message},
                         {"waiting_helps", waiting_helps},
                         {"estimated_start", time_json(start)}});
}

bool tells_of_stop(Code code) {
    return code == Code::Preempted || code == Code::ReservationCancelled || code == Code::ReservationReassigned;
}

Json explain_run(const Transaction& transaction, const Run& run) {
    auto code = run.best_effort ? Code::BestEffortAdmitted : Code::RuntimeGuaranteed;
    auto message = fmt::format("This job {} with {}. {}", run.running() ? "runs" : "is starting", gpus_text(run.gpus),
                               guarantee_message(transaction, transaction.ledger, run));
    if (const auto news = run.news()) {
        code = news->code;
        message = news->detail;
    }
    return explanation(run.job, name_of(code), message, false)
        .set("reservation", format_as(run.reservation()))
        .set("guaranteed_until", time_json(guarantee_of(transaction.ledger, run)));
}

Json explain_wait(const Transaction& transaction, const Job& job, bool in_full, const std::string& column) {
    if (const auto* reason = transaction.memory.reasons.of(job.id))
        return explanation(job.id, name_of(reason->code), in_full ? reason->detail : reason->summary,
                           reason->waiting_helps, reason->estimated_start);
    if (const bool clock = transaction.problems.contains("clock");
        job.state && (clock || transaction.problems.contains("ledger")))
        return explanation(job.id, name_of(Code::ServiceUnavailable),
                           fmt::format("{}. This job is safe, and goes on by itself when that is mended; {}.",
                                       clock ? "The controller's clock has jumped" : "The ledger cannot be written",
                                       transaction.config.ask_staff()),
                           true);
    const auto word = slurm_reason_word(job.completing ? "Cleaning" : column);
    const auto slurm = explain_slurm_reason(word);
    const auto which = word.starts_with("Dependency") ? " (" + job.dependency + ')' : "";
    return explanation(job.id, word, fmt::format("This job waits because {}{}. {}", slurm.cause, which, slurm.advice),
                       slurm.waiting_helps,
                       job.not_before > transaction.now ? std::optional(job.not_before) : std::nullopt);
}

Json explain(const Call& call, Transaction& transaction, const JobId& id, const std::string& slurms_reason) {
    const auto* job = find_job(transaction.seen, id);
    const bool in_full =
        job && access_to(owner_of(*job, transaction.config), call.person, transaction.config) == Access::full;
    if (!in_full && (slurm::configuration().private_data & PRIVATE_DATA_JOBS) != 0)
        job = nullptr;
    const auto* run = job ? run_of(transaction.ledger, job->id) : nullptr;
    if (run && in_full)
        return explain_run(transaction, *run);
    if (job && (run || job->phase == Job::Phase::running))
        return explanation(job->id, "Running", "This job is running.", false);
    if (job && job->phase == Job::Phase::pending)
        return explain_wait(transaction, *job, in_full, slurms_reason.empty() ? job->reason : slurms_reason);
    if (const auto last = transaction.history.events(call.scope(transaction.config), {.job = id, .limit = 1});
        !last.empty())
        return explanation(id, tells_of_stop(last.front().code) ? name_of(last.front().code) : "Ended",
                           "This job has ended. Its last event: " + last.front().message, false);
    if (job)
        return explanation(id, "Ended", "This job has ended.", false);
    throw not_found(fmt::format("Neither Slurm nor gpuresv knows a job {} of yours.", id.text()));
}

Json run_json(const Transaction& transaction, const Run& run) {
    const auto guarantee = guarantee_of(transaction.ledger, run);
    return explain_run(transaction, run)
        .set("state", state_word(run.state(guarantee, transaction.now), guarantee, transaction.now))
        .set("gpus", gpus_text(run.gpus))
        .set("earliest_stop", time_json(run.warning() ? std::optional(run.warning()->earliest_stop) : std::nullopt))
        .set("extendable", run.running() && !run.best_effort && !run.preemptable_from && !run.stopping() &&
                               run.guarantee < run.limit_end);
}

// Null unless Slurm has given the job a priority.
Json factors_json(const Assessed* assessed) {
    if (!assessed || assessed->priority == 0)
        return {};
    const auto& factors = assessed->factors;
    const auto whole = [](double factor) { return std::int64_t{std::lround(factor)}; };
    return Json::object({{"age", whole(factors.age)},
                         {"association", whole(factors.association)},
                         {"fair_share", whole(factors.fair_share)},
                         {"job_size", whole(factors.job_size)},
                         {"partition", whole(factors.partition)},
                         {"qos", whole(factors.qos)},
                         {"tres", whole(factors.tres)},
                         {"site", whole(factors.site)}});
}

Json queue_row(const Transaction& transaction, const Job& job, bool in_full) {
    const auto* assessed = transaction.assessed(job);
    const auto priority = job.state->priority != 0 ? job.state->priority : assessed ? assessed->priority : 0;
    return explain_wait(transaction, job, in_full, job.reason)
        .set("user", transaction.people(job.user).name)
        .set("priority", priority == 0 ? Json() : Json(std::int64_t{priority}))
        .set("nice", job.nice)
        .set("factors", factors_json(assessed));
}

} // namespace

Json list_queue(const Call& call) {
    const auto most =
        call.arguments.has("limit") ? static_cast<std::size_t>(call.arguments.count("limit")) : usual_queue_length;
    if (most > longest_queue_shown)
        throw malformed(
            fmt::format("--limit: at most {} jobs can be shown. Choose some with --user.", longest_queue_shown));
    const auto user = call.arguments.has("user") ? call.service.people.find(call.arguments.text("user")) : nullptr;
    const bool is_private = (slurm::configuration().private_data & PRIVATE_DATA_JOBS) != 0;
    return call.read([&](Transaction& transaction) {
        const auto in_full = [&](const Job& job) {
            return access_to(owner_of(job, transaction.config), call.person, transaction.config) == Access::full;
        };
        QueueRanks ranks(transaction, transaction.ledger);
        std::vector<std::pair<QueueRank, const Job*>> line;
        for (const auto& job : transaction.seen.jobs)
            if (job.state && job.phase == Job::Phase::pending && !job.grant() && (!user || job.user == user->uid) &&
                (!is_private || in_full(job)))
                line.emplace_back(ranks.of(job), &job);
        const auto shown = std::span(line).first(std::min(most, line.size()));
        std::partial_sort(line.begin(), line.begin() + std::ssize(shown), line.end());
        auto rows = Json::array();
        for (const auto& [rank, job] : shown)
            rows.push(queue_row(transaction, *job, in_full(*job)));
        return Json::object({{"order", order_names.at(static_cast<std::size_t>(transaction.queue_order()))},
                             {"waiting", line.size()},
                             {"jobs", rows}});
    });
}

Json list_jobs(const Call& call) {
    const auto workspace = lower(call.arguments.text("workspace"));
    return call.read([&](Transaction& transaction) {
        std::map<JobId, const Run*> runs;
        for (const auto& [id, run] : transaction.ledger.runs())
            runs[run.job] = &run;
        std::vector<const Job*> jobs;
        for (const auto& job : transaction.seen.jobs) {
            if (!job.state || (job.phase != Job::Phase::pending && !runs.contains(job.id)))
                continue;
            if (workspace.empty()
                    ? job.user == call.person.uid
                    : lower(owner_of(job, transaction.config).workspace) == workspace &&
                          access_to(owner_of(job, transaction.config), call.person, transaction.config) == Access::full)
                jobs.push_back(&job);
        }
        std::stable_partition(jobs.begin(), jobs.end(), [&](const Job* job) { return runs.contains(job->id); });
        jobs.resize(std::min(jobs.size(), most_jobs_listed));
        auto list = Json::array();
        for (const auto* job : jobs) {
            auto row = runs.contains(job->id)
                           ? run_json(transaction, *runs[job->id])
                           : explain_wait(transaction, *job, true, job->reason).set("state", "waiting");
            list.push(row.set("name", job->name)
                          .set("user", transaction.people(job->user).name)
                          .set("workspace", owner_of(*job, transaction.config).workspace));
        }
        return list;
    });
}

Json explain_job(const Call& call) {
    const auto id = parse_job(call.subject);
    // A job that the daemon has not seen yet is probably the caller's own.
    call.await_pass(call.read([&](Transaction& transaction) {
        const auto* job = find_job(transaction.seen, id);
        return job ? job->user : call.person.uid;
    }));
    const auto ungated = call.read([&](Transaction& transaction) {
        const auto* job = find_job(transaction.seen, id);
        const bool waits_ungated = job && !job->state && job->phase == Job::Phase::pending;
        return waits_ungated && !transaction.problems.contains("slurm") ? job->record : 0;
    });
    const auto slurms_reason = ungated == 0 ? "" : slurm::load_reason(ungated);
    return call.read([&](Transaction& transaction) { return explain(call, transaction, id, slurms_reason); });
}

Json extend_guarantee(const Call& call) {
    const auto id = parse_job(call.subject);
    call.arguments.require("by");
    return call.change([&](Transaction& transaction) {
        const auto& run = run_named(call, transaction, id);
        auto schedule = transaction.schedule();
        const auto& lease = extend_job(schedule, call.person, run, call.arguments.duration("by"));
        const auto answer =
            reservation_json(lease, Access::full, transaction.now).set("dry_run", call.arguments.flag("dry_run"));
        // Once the guarantee has ended, the lease starts when it is asked for.
        return with_price(answer, call.arguments, [&](Duration delay) {
            const Time start = std::max(lease.span.start, transaction.now + delay);
            return price(lease.pricing, Interval{start, start + lease.span.length()}.until(run.limit_end),
                         transaction.zone());
        });
    });
}

Json list_events(const Call& call) {
    const auto& given = call.arguments;
    const EventQuery query{given.has("job") ? std::optional(parse_job(given.text("job"))) : std::nullopt,
                           given.number("after"), given.has("limit") ? given.count("limit") : usual_events};
    return call.read([&](Transaction& transaction) {
        return array_of(transaction.history.events(call.scope(transaction.config), query),
                        [](const Event& event) { return event_json(event).set("id", event.id); });
    });
}

} // namespace gpuresv
