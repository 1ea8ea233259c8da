#include "cli/actions.h"
#include "cli/exports.h"
#include "cli/output.h"
#include "common/base/refusal.h"
#include "common/cluster/resources.h"

#include <fmt/core.h>
#include <iostream>

namespace gpuresv {
namespace {

void print_reservations(const Invocation& invocation, const std::vector<Json>& rows) {
    print_table(invocation,
                {{"ID", "id"},
                 {"NAME", "name"},
                 {"KIND", "kind"},
                 {"STATE", "state"},
                 {"USER", "user"},
                 {"WORKSPACE", "workspace"},
                 {"CLASS", "class"},
                 {"GPUS", "gpus"},
                 {"START", "start", true},
                 {"END", "end", true},
                 {"SU", "cost"}},
                rows);
}

// "booking 12 'thesis': 2 medium GPUs, 2027-01-05 09:00 to 17:00 UTC".
std::string described(const Invocation& invocation, const Json& reservation) {
    return fmt::format("{}{}{}: {}, {}", plain(reservation["kind"]),
                       reservation["id"].is_null() ? "" : ' ' + plain(reservation["id"]),
                       reservation["name"].is_null() ? "" : ' ' + quote(reservation["name"].text()),
                       gpus_text(static_cast<int>(reservation["gpus"].integer()), plain(reservation["class"])),
                       local_span(invocation, reservation));
}

// `done` and `would` open the sentence: "Made", "Would make".
void report(const Invocation& invocation, const Json& answer, const char* done, const char* would) {
    if (printed_as_json(invocation, answer))
        return;
    const auto* verb = !answer["dry_run"].is_null() && answer["dry_run"].boolean() ? would : done;
    if (const auto series = answer["occurrences"]; !series.is_null()) {
        print_reservations(invocation, series.items());
        return fmt::print("{} {} bookings. Together they cost {}.\n", verb, series.items().size(),
                          su(answer["total_cost"]));
    }
    const auto penalty =
        answer["penalty"].number() > 0 ? ", of which " + su(answer["penalty"]) + " for ending it at short notice" : "";
    fmt::print("{} {}. It costs {}{}.\n", verb, described(invocation, answer), su(answer["cost"]), penalty);
}

Json act_on(Invocation& invocation, const char* action) {
    return invocation.call("POST", {"reservations", invocation.take("reservation"), action});
}

bool confirmed(const std::string& question) {
    fmt::print(stderr, "{} Go ahead? [y/N] ", question);
    std::string answer;
    std::getline(std::cin, answer);
    return contains(Names{"y", "yes"}, lower(trim(answer)));
}

} // namespace

void book(Invocation& invocation) {
    report(invocation, invocation.call("POST", {"reservations"}), "Made", "Would make");
}

void cancel(Invocation& invocation) { report(invocation, act_on(invocation, "cancel"), "Cancelled", "Would cancel"); }

void waive(Invocation& invocation) { report(invocation, act_on(invocation, "waive"), "Waived the penalty of", ""); }

void extend(Invocation& invocation) {
    const auto job = invocation.take("job");
    if (job.empty() == invocation.arguments()["reservation"].is_null())
        throw malformed("Name either a booking or, with --job, a running job.");
    if (job.empty())
        return report(invocation, act_on(invocation, "extend"), "Extended", "Would extend");
    report(invocation, invocation.call("POST", {"jobs", job, "extend"}), "Extended the job's guarantee by",
           "Would extend the job's guarantee by");
}

void adopt(Invocation& invocation) {
    const Names path{"reservations", invocation.take("reservation"), "adopt"};
    const bool ask = invocation.take("yes").empty();
    const bool dry_run = !invocation.take("dry_run").empty();
    const auto plan = invocation.client.call("POST", path, Json::object({{"dry_run", true}}));
    const auto question =
        fmt::format("You would take over {} from {} and pay the remaining {}. {}", described(invocation, plan),
                    plain(plan["previous_user"]), su(plan["remaining_cost"]),
                    plan["stops"].items().empty() ? "No job would be stopped."
                                                  : "These jobs would be stopped: " + plain(plan["stops"]) + '.');
    if (dry_run)
        return printed_as_json(invocation, plan) ? void() : fmt::print("{}\n", question);
    if (ask && !confirmed(question))
        throw denied("not_confirmed", "Nothing was changed. Answer y, or add --yes.");
    const auto answer =
        invocation.client.call("POST", path, ask ? Json::object({{"stops", plan["stops"]}}) : Json::object());
    if (!printed_as_json(invocation, answer))
        fmt::print("Adopted {}. You pay {}. Jobs that lose it: {}.\n", described(invocation, answer),
                   su(answer["remaining_cost"]), plain(answer["stops"]));
}

void list(Invocation& invocation) {
    const bool as_calendar = !invocation.take("ics").empty();
    const auto answer = invocation.call("GET", {"reservations"});
    if (as_calendar)
        fmt::print("{}", icalendar(answer.items(), current_time()));
    else if (!printed_as_json(invocation, answer))
        print_reservations(invocation, answer.items());
}

void show(Invocation& invocation) {
    const auto answer = invocation.call("GET", {"reservations", invocation.take("reservation")});
    if (printed_as_json(invocation, answer))
        return;
    auto title = described(invocation, answer);
    title.front() = static_cast<char>(std::toupper(title.front()));
    fmt::print("{}\n", coloured(title, Tone::heading));
    for (const auto* key : {"state", "user", "workspace", "nodes", "job", "jobs", "team", "per_user", "keep", "series"})
        if (const auto value = plain(answer[key]); value != "-" && value != "no")
            fmt::print("  {:<10} {}\n", key, value);
    if (!answer["cost"].is_null())
        fmt::print("  {:<10} {}\n", "cost", su(answer["cost"]));
    if (const auto entries = answer["entries"].items(); !entries.empty()) {
        fmt::print("\n");
        print_table(invocation, {{"TIME", "time", true}, {"WHAT", "what"}, {"BY", "by"}, {"SU", "amount"}}, entries);
    }
}

} // namespace gpuresv
