#include "cli/actions.h"
#include "cli/output.h"
#include "common/api/protocol.h"

#include <fmt/core.h>
#include <thread>

namespace gpuresv {
namespace {

constexpr auto follow_interval = 500ms;

void print_event(const Invocation& invocation, const Json& event) {
    const auto subject =
        event["job"].is_null() ? "booking " + plain(event["reservation"]) : "job " + plain(event["job"]);
    fmt::print("{}  {}  {}: {}\n", local_time(invocation, event["time"]), subject,
               coloured(plain(event["code"]), event["type"].text() == "Warning" ? Tone::warning : Tone::good),
               plain(event["message"]));
}

// Rides out a restart of the daemon.
std::vector<Json> newer_events(Invocation& invocation) {
    std::this_thread::sleep_for(follow_interval);
    try {
        return invocation.call("GET", {"events"}).items();
    } catch (const Refusal& refusal) {
        if (!refusal.retryable)
            throw;
        return {};
    }
}

} // namespace

void why(Invocation& invocation) {
    const auto job = invocation.take("job");
    try {
        const auto answer = invocation.call("GET", {"jobs", job});
        if (!printed_as_json(invocation, answer))
            fmt::print("{}: {}\n", coloured(plain(answer["code"]), Tone::heading), plain(answer["message"]));
    } catch (const Refusal& refusal) {
        if (refusal.kind != Refusal::Kind::unavailable)
            throw;
        // That the daemon is down is itself the answer.
        auto answer = refusal_json(refusal)
                          .set("job", job)
                          .set("message", refusal.what())
                          .set("waiting_helps", true)
                          .set("estimated_start", {});
        if (!printed_as_json(invocation, answer))
            fmt::print("{}: {}\n", refusal.code, plain(answer["message"]));
        invocation.exit_status = exit_status_of(refusal);
    }
}

void queue(Invocation& invocation) {
    const auto answer = invocation.call("GET", {"queue"});
    if (printed_as_json(invocation, answer))
        return;
    auto jobs = answer["jobs"].items();
    std::vector<Column> columns{{"JOB", "job"}, {"USER", "user"}, {"PRIORITY", "priority"}, {"NICE", "nice"}};
    // A site uses only some of the factors, so the others get no column.
    for (const auto& factor : std::vector<Column>{{"AGE", "age"},
                                                  {"ASSOC", "association"},
                                                  {"FAIRSHARE", "fair_share"},
                                                  {"JOBSIZE", "job_size"},
                                                  {"PARTITION", "partition"},
                                                  {"QOS", "qos"},
                                                  {"TRES", "tres"},
                                                  {"SITE", "site"}}) {
        bool is_used = false;
        for (auto& job : jobs) {
            const auto value = job["factors"].is_null() ? Json() : job["factors"][factor.key];
            job.set(factor.key, value);
            is_used = is_used || (!value.is_null() && value.integer() != 0);
        }
        if (is_used)
            columns.push_back(factor);
    }
    columns.insert(columns.end(), {{"START", "estimated_start", true}, {"REASON", "code"}});
    print_table(invocation, columns, jobs);
    if (const auto more = answer["waiting"].integer() - std::ssize(jobs); more > 0)
        fmt::print("{} more wait. Raise --limit to see them.\n", more);
}

void events(Invocation& invocation) {
    const bool follow = !invocation.take("follow").empty();
    const auto first = invocation.call("GET", {"events"});
    if (!follow && printed_as_json(invocation, first))
        return;
    invocation.arguments().set("after", 0);
    for (auto batch = first.items();; batch = newer_events(invocation)) {
        for (const auto& event : batch) {
            invocation.json ? fmt::print("{}\n", event.dump()) : print_event(invocation, event);
            invocation.arguments().set("after", event["id"]);
        }
        if (std::fflush(stdout) != 0 || !follow)
            return;
    }
}

} // namespace gpuresv
