#include "cli/actions.h"
#include "cli/output.h"
#include "common/model/resources.h"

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

bool is_dry_run(const Json& answer) { return !answer["dry_run"].is_null() && answer["dry_run"].boolean(); }

// A line for each kind of job that a cancellation or an adoption affects.
std::string affected_jobs(const Json& answer) {
    std::string lines;
    const auto add = [&](const char* key, const char* effect) {
        if (!answer[key].is_null() && !answer[key].items().empty())
            lines += fmt::format("{}: {}.\n", effect, plain(answer[key]));
    };
    const bool would = is_dry_run(answer);
    add("stops", would ? "These jobs would be stopped" : "These jobs are stopped unless another booking can take them");
    add("shortened_jobs",
        would ? "These jobs would run on with a shorter guarantee" : "These jobs run on with a shorter guarantee");
    add("waiting_jobs",
        would ? "These waiting jobs would lose their booking" : "These waiting jobs lose their booking");
    return lines;
}

std::string penalty_clause(const Json& penalty) {
    return penalty.number() > 0 ? ", of which " + su(penalty) + " for ending it at short notice" : "";
}

// `done` and `would` open the sentence: "Made", "Would make".
void report(const Invocation& invocation, const Json& answer, const char* done, const char* would) {
    if (printed_as_json(invocation, answer))
        return;
    const auto* verb = is_dry_run(answer) ? would : done;
    if (const auto series = answer["occurrences"]; !series.is_null()) {
        print_reservations(invocation, series.items());
        fmt::print("{} {} bookings. Together they cost {}{}.\n", verb, series.items().size(), su(answer["total_cost"]),
                   answer["state"].text() == "cancelled" ? penalty_clause(answer["price"]) : "");
    } else {
        fmt::print("{} {}. It costs {}{}.\n", verb, described(invocation, answer), su(answer["cost"]),
                   penalty_clause(answer["penalty"]));
    }
    fmt::print("{}", affected_jobs(answer));
    if (is_dry_run(answer))
        fmt::print("To be sure of this price, add --max-price {}.\n", answer["max_price"].dump());
}

Json act_on(Invocation& invocation, const char* action) {
    return invocation.change({"reservations", invocation.take("reservation"), action});
}

bool confirmed(const std::string& question) {
    fmt::print(stderr, "{}Go ahead? [y/N] ", question);
    std::string answer;
    std::getline(std::cin, answer);
    return contains(Names{"y", "yes"}, lower(trim(answer)));
}

std::string adoption_terms(const Invocation& invocation, const Json& plan) {
    return fmt::format("You would take over {} from {} and pay the remaining {}. {}{}", described(invocation, plan),
                       plain(plan["previous_user"]), su(plan["price"]),
                       plan["stops"].items().empty() ? "No job would be stopped.\n" : "", affected_jobs(plan));
}

// Asks again if the price has risen or a job has started while the question stood.
Json adopt_when_confirmed(Invocation& invocation, const Names& path) {
    const auto trial = Json::object({{"dry_run", true}, {"max_price", invocation.arguments()["max_price"]}});
    for (;;) {
        const auto plan = invocation.client.call("POST", path, trial);
        if (!confirmed(adoption_terms(invocation, plan)))
            throw denied("not_confirmed", "Nothing was changed. Answer y, or add --yes.");
        invocation.arguments().set("stops", plan["stops"]).set("max_price", plan["max_price"]);
        try {
            return invocation.change(path);
        } catch (const Refusal& refusal) {
            if (refusal.code != "price_too_high" && refusal.code != "jobs_changed")
                throw;
            fmt::print(stderr, "{}\n", printable(refusal.what()));
        }
    }
}

} // namespace

void book(Invocation& invocation) { report(invocation, invocation.change({"reservations"}), "Made", "Would make"); }

void cancel(Invocation& invocation) { report(invocation, act_on(invocation, "cancel"), "Cancelled", "Would cancel"); }

void waive(Invocation& invocation) { report(invocation, act_on(invocation, "waive"), "Waived the penalty of", ""); }

void extend(Invocation& invocation) {
    const auto job = invocation.take("job");
    if (job.empty() == invocation.arguments()["reservation"].is_null())
        throw malformed("Name either a booking or, with --job, a running job.");
    if (job.empty())
        return report(invocation, act_on(invocation, "extend"), "Extended", "Would extend");
    report(invocation, invocation.change({"jobs", job, "extend"}), "Extended the job's guarantee by",
           "Would extend the job's guarantee by");
}

void adopt(Invocation& invocation) {
    const Names path{"reservations", invocation.take("reservation"), "adopt"};
    const bool ask = invocation.take("yes").empty();
    const bool dry_run = !invocation.arguments()["dry_run"].is_null();
    const auto answer = ask && !dry_run ? adopt_when_confirmed(invocation, path) : invocation.change(path);
    if (printed_as_json(invocation, answer))
        return;
    if (dry_run)
        return fmt::print("{}", adoption_terms(invocation, answer));
    fmt::print("Adopted {}. You pay {}.\n{}", described(invocation, answer), su(answer["price"]),
               affected_jobs(answer));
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
